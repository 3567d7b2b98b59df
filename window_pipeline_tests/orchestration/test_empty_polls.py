import pytest

from window_pipeline.ledger import empty_polls
from window_pipeline.ledger.firings import FIRINGS
from window_pipeline.orchestration.instance_home import local_home
from window_pipeline_tests.harness import CUT_OFF, MORNING, payments


def hour(number):
    return f"2026-03-02T{number:02}:00-05:00"


def polls(site):
    with site.pipeline().ledger.read() as db:
        return FIRINGS.all(db, condition="RECURRING_WHILE_OPEN")


def superseded(site):
    with site.pipeline().ledger.read() as db:
        return empty_polls.superseded_by(db, polls(site)[-1].id)


def test_of_empty_polls_in_a_row_only_the_last_is_kept_anywhere(site):
    site.tick(hour(8))
    site.drop("a.csv", payments(1), MORNING)
    for number in (10, 11, 12, 13):
        instance = site.tick_on_dagster(hour(number))
    assert [poll.cause.number for poll in polls(site)] == [8, 20]
    kept = {poll.run_id for poll in polls(site)}
    assert {run.run_id for run in instance.get_runs()} == kept
    home = local_home(site.pipeline().project)
    events = {file.name.partition(".")[0] for file in (home / "history" / "runs").iterdir()}
    assert events == {*kept, "index"}
    assert {folder.name for folder in (home / "storage").iterdir()} <= kept
    site.tick(hour(13))
    assert len(polls(site)) == 2
    site.tick(CUT_OFF)
    assert site.paid() == ["P1"]


def takes_an_empty_file(site):
    site.drop("a.csv", payments(0), MORNING)


def refuses_a_file(site):
    site.drop("a.csv", "not,the,header\n1,2,3\n", MORNING)


def leaves_a_file(site):
    site.set_integration("inbox", markerSuffix=".done")
    site.drop("a.csv", payments(1), MORNING)


@pytest.mark.parametrize("event", [takes_an_empty_file, refuses_a_file, leaves_a_file])
def test_a_poll_with_something_to_tell_is_kept_and_so_is_the_one_before(site, event):
    site.tick(hour(9))
    event(site)
    site.tick(hour(10))
    assert superseded(site) == []
    (site.inbox / "a.csv").unlink(missing_ok=True)
    site.tick(hour(11))
    assert superseded(site) == []
    site.tick(hour(12))
    assert superseded(site) == [polls(site)[2]]


def test_a_flush_counts_as_empty_only_if_it_sent_nothing(site):
    config = {"specId": "payments", "integrationId": "bank"}
    site.add_action("flush", "RECURRING_WHILE_OPEN", "EVENTS_TO_FILE", 2, config)
    site.drop("a.csv", payments(1), MORNING)
    for number in (10, 11, 12):
        site.tick(hour(number))
    assert (site.paid(), superseded(site)) == (["P1"], [polls(site)[1]])


def test_a_chain_that_does_more_than_move_records_is_kept(site):
    site.add_marker_chain("RECURRING_WHILE_OPEN")
    for number in (10, 11):
        site.tick(hour(number))
    assert superseded(site) == []
