from window_pipeline_tests.simulation.kills import rig


def test_work_resumes_unaided_after_actions_and_then_all_of_dagster_are_killed():
    with rig() as servers:
        ended = servers.round(1, kills=3)
    assert (ended.victim, len(ended.during), ended.lost, ended.doubled) == ("tree", 3, 0, 0)
