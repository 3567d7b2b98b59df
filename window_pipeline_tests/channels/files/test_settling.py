"""A file is complete once it is unchanged between two looks, whatever its server's clock says."""

import os
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from window_pipeline.actions.ingest import selection
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.channels.files.test_scenarios import LATER, connect, send
from window_pipeline_tests.harness import CUT_OFF, MORNING, payments

skews = pytest.mark.parametrize("ahead", [60, -60], ids=["fast", "slow"])


@pytest.fixture
def waits(monkeypatch):
    """The poller's waits pass at once. One of `meanwhile` is called in each."""
    waits = SimpleNamespace(seconds=0, meanwhile=[])

    def sleep(seconds):
        waits.seconds += seconds
        if waits.meanwhile:
            waits.meanwhile.pop(0)()

    monkeypatch.setattr(selection, "time", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr(
        Clock, "real_now", lambda _: datetime.now(UTC) + timedelta(seconds=waits.seconds)
    )
    return waits


@skews
def test_a_sender_that_pauses_has_its_whole_file_taken(site, on_gateway, waits, ahead):
    on_gateway.server.clock_ahead = ahead
    connect(site, "inbox", on_gateway, minAgeSeconds=5)
    send(on_gateway, "pay.csv", payments(2))
    waits.meanwhile = [lambda: send(on_gateway, "pay.csv", payments(4))]
    site.tick(MORNING)
    assert site.counts() == (0, 0, 0, 0)
    waits.seconds = 100
    site.tick(LATER)
    assert (site.counts(), waits.seconds) == ((4, 4, 0, 0), 100)


@skews
def test_a_file_that_is_finished_at_the_cut_off_is_waited_for(site, on_gateway, waits, ahead):
    on_gateway.server.clock_ahead = ahead
    connect(site, "inbox", on_gateway, minAgeSeconds=20)
    site.tick(MORNING)
    began = datetime.now(UTC).timestamp()

    def write(count):
        """Some servers leave a file's time as it is until the upload ends."""
        send(on_gateway, "pay.csv", payments(count))
        os.utime(on_gateway.top / "in/pay.csv", (began, began))

    write(2)
    waits.meanwhile = [lambda: write(4)]
    site.tick(CUT_OFF)
    assert (len(site.paid()), round(waits.seconds)) == (4, 40)


def test_a_long_settling_time_does_not_make_an_old_file_miss_the_cut_off(site, on_gateway, waits):
    connect(site, "inbox", on_gateway, minAgeSeconds=3600)
    site.tick(MORNING)
    send(on_gateway, "pay.csv", payments(2))
    os.utime(on_gateway.top / "in/pay.csv", (datetime.now(UTC).timestamp() - 4000,) * 2)
    site.tick(CUT_OFF)
    assert (len(site.paid()), round(waits.seconds)) == (2, 10)


@pytest.mark.parametrize(("ahead", "waited"), [(-60, 0), (60, 5)])
def test_a_local_file_is_watched_only_if_its_time_cannot_be_true(site, waits, ahead, waited):
    site.set_integration("inbox", minAgeSeconds=5)
    site.drop("a.csv", payments(2), (datetime.now(UTC) + timedelta(seconds=ahead)).isoformat())
    site.tick(MORNING)
    assert (site.counts(), round(waits.seconds)) == ((2, 2, 0, 0), waited)
