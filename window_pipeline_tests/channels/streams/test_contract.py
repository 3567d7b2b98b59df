"""What every record channel must do."""

import pytest

from window_pipeline.actions.deliver import send_records
from window_pipeline.actions.ingest import stream_poller
from window_pipeline.operations.reprocess import reprocess
from window_pipeline.project.load import load_project
from window_pipeline.runtime import run_until_idle
from window_pipeline.runtime.dry_run import dry_run_pipeline
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.channels.streams.ends import connect, payment
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, Crash, at
from window_pipeline_tests.runtime.test_crashes import restart

THREE = ["P1", "P2", "P3"]


def crashing(function, *, after):
    def run(*arguments, **options):
        if after:
            function(*arguments, **options)
        raise Crash

    return run


def test_each_record_comes_in_once_and_goes_out_once(site, end):
    connect(site, end)
    end.offer(payment(1), payment(9, amount="n/a"), payment(2))
    site.tick(MORNING)
    site.tick("2026-03-02T09:00-05:00")
    end.offer(payment(3))
    site.tick_on_dagster(CUT_OFF)
    site.operate(reprocess, WINDOW)
    assert (site.counts(), sorted(site.paid()), end.got()) == ((4, 3, 1, 0), THREE, THREE)
    assert (site.window()["totals"]["accepted"], site.window()["problems"]) == (
        {"amount": "30.30"},
        [],
    )
    assert site.cli("validate", "--connect").returncode == 0


def test_records_that_look_alike_are_all_taken(site, end):
    connect(site, end)
    for hour in ("09", "10"):
        end.offer(payment(1))
        site.tick(f"2026-03-02T{hour}:00-05:00")
    assert site.counts() == (2, 2, 0, 0)


@pytest.mark.parametrize("moment", ["before storing", "after storing", "after acknowledging"])
def test_a_crash_while_taking_loses_and_repeats_nothing(site, end, monkeypatch, moment):
    connect(site, end)
    end.offer(*map(payment, (1, 2, 3)))
    holder, name = (
        (stream_poller.StreamPoller, "_acknowledge")
        if "acknowledging" in moment
        else (stream_poller, "ingest")
    )
    original = getattr(holder, name)
    with monkeypatch.context() as patch, pytest.raises(Crash):
        if "acknowledging" in moment and "acknowledge" in vars(end.channel):
            holder, name, original = end.channel, "acknowledge", end.channel.acknowledge
        patch.setattr(holder, name, crashing(original, after="after" in moment))
        site.tick(MORNING)
    restart(site)
    site.tick(CUT_OFF)
    assert (site.counts(), sorted(site.paid())) == ((3, 3, 0, 0), THREE)


@pytest.mark.parametrize("after", [False, True])
def test_a_crash_while_delivering_loses_and_repeats_nothing(site, end, monkeypatch, after):
    connect(site, end)
    end.offer(*map(payment, (1, 2, 3)))
    site.tick(MORNING)
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(end.channel, "ship", crashing(end.channel.ship, after=after))
        site.tick(CUT_OFF)
    assert end.got() == (THREE if after else [])
    restart(site)
    site.tick(CUT_OFF)
    assert (end.got(), site.window()["state"]) == (THREE, "CLOSED")


def test_a_stalled_worker_that_wakes_adds_nothing_and_only_a_resend_does(site, end, monkeypatch):
    connect(site, end)
    end.offer(payment(1))
    shipments, ship = [], end.channel.ship
    monkeypatch.setattr(end.channel, "ship", lambda *both: (shipments.append(both[1]), ship(*both)))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    with site.pipeline().open("far", end.channel) as channel:
        ship(channel, send_records.Shipment(**vars(shipments[0]) | {"confirm": lambda _: None}))
    assert end.got() == ["P1"]
    site.files()[0].unlink()
    site.operate(reprocess, WINDOW, resend=True)
    assert end.got() == ["P1", "P1"]


@pytest.mark.parametrize(("fault", "retries"), [("unreachable", 1), ("refused", 0)])
def test_errors_are_sorted_and_never_an_empty_window(site, end, fault, retries):
    connect(site, end, **getattr(end, fault))
    for action in ("collect", "ship"):
        site.set_action(action, retry={"maxAttempts": 2})
    site.set_action("final-sweep", {"integrationId": "inbox"})
    site.set_action("collect", {"integrationId": "far"})
    site.drop("a.csv", ",".join(payment(1)) + "\nP1,Ada,011000015,1,1.00,2026-03-03\n")
    site.tick(MORNING)
    site.tick(CUT_OFF)
    for action in ("collect", "ship"):
        result = site.results(action)[0]
        assert (result["status"], result["retryCount"]) == ("FAILED", retries), result["error"]
        assert "Unexpected" not in result["error"]
    site.set_integration("far", **dict.fromkeys(getattr(end, fault)) | end.keys)
    site.operate(reprocess, WINDOW)
    assert end.got() == ["P1"]


def test_a_dry_run_takes_and_sends_nothing(site, end):
    connect(site, end)
    end.offer(payment(1))
    shown = []
    with dry_run_pipeline(
        load_project(site.root), lambda kind, title, body: shown.append(body)
    ) as pipeline:
        for clock in (Clock(at(MORNING)), Clock(at(CUT_OFF))):
            run_until_idle.tick(
                pipeline, clock, run_until_idle.DirectRunner(pipeline, clock, lambda *_: None)
            )
    assert (shown[-1].count(b'"paymentId":"P1"'), end.got()) == (1, [])
    site.tick(MORNING)
    assert site.counts() == (1, 1, 0, 0)


def test_an_ambiguous_record_is_rejected_alone(site, end):
    connect(site, end)
    end.offer(payment(1) | {"account_number": "1.23E+11"}, payment(2))
    site.tick(MORNING)
    assert site.counts() == (2, 1, 1, 0)
