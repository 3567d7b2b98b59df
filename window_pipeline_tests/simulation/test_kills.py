from window_pipeline_tests.simulation.kills import rig


def test_work_resumes_unaided_after_each_kind_of_kill():
    with rig() as servers:
        kills = [servers.kill(number) for number in (1, 2, 3)]
    assert [(kill.victim, kill.lost, kill.doubled) for kill in kills] == [
        ("run", 0, 0),
        ("action", 0, 0),
        ("tree", 0, 0),
    ]
