import pytest

from window_pipeline.errors import WrongStateError
from window_pipeline.operations.approvals import approve, decline
from window_pipeline.operations.reprocess import reprocess
from window_pipeline_tests.actions.deliver.test_approval import FIRST, close_with
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, payments

LAST_MINUTE, TOO_LATE = "2026-03-03T23:59-05:00", "2026-03-04T00:00-05:00"


def set_past_date(site, handling):
    with site.editing("specs/payments.yaml") as spec:
        spec["outbound"]["nacha"]["pastDate"] = handling


@pytest.fixture
def site(site):
    set_past_date(site, "WARN")
    return site


def hand_in_an_old_payment(site):
    site.tick(MORNING)
    site.drop("a.csv", payments(2).replace("2026-03-03", "2025-03-03", 1))
    site.tick(CUT_OFF)


def test_what_some_banks_refuse_is_sent_and_told(site):
    alarms = site.add_marker_chain("ON_ATTENTION")
    hand_in_an_old_payment(site)
    (item,) = site.attention()
    assert (item["kind"], site.paid()) == ("BANK_MAY_REFUSE", ["P1", "P2"])
    assert "1 whose effectiveDate is in the past (setting pastDate)" in item["message"]
    assert len(site.files(alarms)) == 1


def test_an_approver_is_told_first_and_a_decline_ends_it(site):
    site.set_action("send-to-bank", {"approval": "ALWAYS"})
    hand_in_an_old_payment(site)
    assert site.kinds() == ["BANK_MAY_REFUSE", "WAITING_FOR_APPROVAL"]
    site.operate(decline, FIRST)
    assert site.kinds() == ["WITHHELD"]


@pytest.mark.parametrize(("now", "kinds"), [(LAST_MINUTE, []), (TOO_LATE, ["STALE_DATE"])])
def test_a_file_that_is_approved_after_its_date_is_told_of(site, now, kinds):
    close_with(site)
    site.operate(approve, FIRST, now=now)
    assert (len(site.paid()), site.kinds()) == (3, kinds)


def test_a_late_file_cannot_be_approved_where_past_dates_are_withheld(site):
    set_past_date(site, "WITHHOLD")
    close_with(site)
    with pytest.raises(WrongStateError, match="had to leave by 2026-03-03"):
        site.operate(approve, FIRST, now=TOO_LATE)
    assert (site.paid(), site.kinds()) == ([], ["WAITING_FOR_APPROVAL"])


def test_a_file_that_an_outage_made_late_is_told_of(site):
    site.set_action("send-to-bank", retry={"maxAttempts": 1})
    site.write("data/bank", "a file in place of the folder")
    site.drop("a.csv", payments(2))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    site.bank.unlink()
    site.operate(reprocess, WINDOW, now=TOO_LATE)
    assert (site.paid(), site.kinds()) == (["P1", "P2"], ["STALE_DATE"])
