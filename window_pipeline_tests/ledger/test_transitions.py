import re

import pytest

from window_pipeline.actions.deliver.events_to_file import EventsToFile
from window_pipeline.errors import TransientError, WrongStateError
from window_pipeline.ledger import deliveries, windows
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.firing_models import Cause, Details
from window_pipeline.ledger.states import DeliveryState, WindowState
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.operations.reprocess import reprocess
from window_pipeline.runtime.action_type import Outcome
from window_pipeline_tests.harness import CUT_OFF, MORNING, ROOT, WINDOW, payments


def close(site):
    site.drop("a.csv", payments(2), modified=MORNING)
    site.tick(MORNING)
    site.tick(CUT_OFF)


def test_a_transition_checks_the_state_that_it_leaves(site):
    close(site)
    with site.pipeline().ledger.write() as db:
        (sent,) = DELIVERIES.all(db)
        for refused in (
            lambda: deliveries.record_intent(db, sent, "token"),
            lambda: deliveries.mark_in_doubt(db, sent),
            lambda: deliveries.mark_withdrawn(db, sent),
            lambda: deliveries.remove_unsent(db, sent),
        ):
            with pytest.raises(WrongStateError, match="is DELIVERED"):
                refused()
        with pytest.raises(WrongStateError, match="is CLOSED, so it cannot become OPEN"):
            windows.finish_opening(db, WINDOW)
        assert deliveries.requeue(db, sent).state is DeliveryState.PENDING
        with pytest.raises(TransientError, match="changed by someone else"):
            deliveries.requeue(db, sent)
        with pytest.raises(TypeError, match="named transition"):
            WINDOWS.set(db, WINDOW, state=WindowState.OPEN)


def test_only_the_two_modules_make_transitions():
    makers = {
        file.relative_to(ROOT / "window_pipeline").as_posix()
        for file in (ROOT / "window_pipeline").rglob("*.py")
        if re.search(r"(WINDOWS|DELIVERIES)\.(move|start)\(", file.read_text())
    }
    assert makers == {"ledger/deliveries.py", "ledger/windows.py"}


@pytest.mark.parametrize(
    "stored",
    [
        {},
        {"index": 0, "threshold": 5, "accepted": 7},
        {"selected": [], "partitionValues": [{"day": "1"}]},
        {"error": "x", "actionId": "send", "failedCondition": "ON_CLOSING"},
        {"asked": {"files": ["a.csv"], "override": ["complete"]}, "failure": "x", "waiting": ["d"]},
    ],
)
def test_a_cause_keeps_its_stored_form(stored):
    assert Cause.from_json(stored).to_json() == stored


def test_details_keep_their_stored_form_and_a_value_that_a_plugin_left_under_our_key():
    stored = {"files": 2, "warning": "w", "partial": True, "doneParts": ["a"], "handedOn": []}
    details = Details.from_json(stored)
    assert (details.reported, details.partial, details.to_json()) == ({"files": 2}, True, stored)
    odd = Details.from_json({"load": "heavy", "skipped": 3})
    assert (odd.load, odd.skipped, odd.shown()) == (None, None, {"load": "heavy", "skipped": 3})
    assert Details.from_json({"skipped": "an earlier step failed"}).after_failure


@pytest.mark.parametrize("value", [False, True, "text", ["a"], {"a": 1}])
def test_what_an_action_reports_is_shown_and_steers_nothing(site, monkeypatch, value):
    keys = ("partial", "skipped", "warning", "doneParts", "load", "handedOn", "_reported")
    reported, run = dict.fromkeys(keys, value), EventsToFile.run
    monkeypatch.setattr(EventsToFile, "run", lambda *both: Outcome(run(*both).records, reported))
    close(site)
    site.operate(reprocess, WINDOW)
    (result,) = site.results("send-to-bank")
    assert (result["status"], result["details"]) == ("SUCCESS", reported)
