"""Statements settle the payments that they book, and never guess."""

from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from window_pipeline.actions.answers import reconcile
from window_pipeline.actions.answers.payment_rows import Scope
from window_pipeline.errors import WrongStateError
from window_pipeline.ledger.settlements import SETTLEMENTS
from window_pipeline.operations.match_by_hand import match_entry, settle
from window_pipeline.reports import answers
from window_pipeline_tests.actions.answers.test_returns import block, report, send_pain001, transfer
from window_pipeline_tests.answering import returned, sent_entries
from window_pipeline_tests.bank import FILE, Bank, acknowledgement, bai2, camt, mt, ntry, pay
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import WINDOW, Crash, Site, at
from window_pipeline_tests.runtime.test_crashes import restart
from window_pipeline_tests.single_payments import findings

THREE = ("P1", "10.00"), ("P2", "20.00"), ("P3", "35.00")


def test_a_payment_is_followed_from_its_line_to_the_statement(site, monkeypatch):
    bank = Bank(site, "bai2")
    pay(site, *THREE)
    assert bank.books() == {"outstanding": "P1 P2 P3"}
    trace_number = sent_entries(site)[1][79:]
    bank.sends(
        bai2(("-10.00", "p1"), ("-20.00", trace_number.lstrip("0")), ("-7.00", "RENT"), ("500.00",))
    )
    assert (bank.books(), bank.kinds()) == ({"settled": "P1 P2", "outstanding": "P3"}, [])
    assert site.window()["destinations"][0]["settlement"] == {
        "settled": {"records": 2, "credits": "30.00", "debits": "0.00"},
        "returned": {"records": 0, "credits": "0.00", "debits": "0.00"},
        "outstanding": {"records": 1, "credits": "35.00", "debits": "0.00"},
    }
    command = Commands(site, monkeypatch)
    (one,) = command.json("outstanding")
    assert list(one.items())[:5] == [
        ("profileId", "payroll"),
        ("eventId", f"{WINDOW}:2"),
        ("key", "paymentId=P3"),
        ("amount", "35.00"),
        ("deliveryId", FILE),
    ]
    assert "Outstanding: 1 (credits USD 35.00)." in command("outstanding")
    assert "DELIVERED (2 settled, 1 outstanding)" in command("status")
    assert "Booked on 2026-03-03, says 001.bai2\n    It is SETTLED" in command(
        "trace", "payroll", "paymentId=P1"
    )
    assert [(one["state"], one["amount"]) for one in command.json("unmatched", "--all")] == [
        ("NOT_OURS", "-7.00"),
        ("NOT_OURS", "500.00"),
    ]
    assert findings(site) == []


@pytest.mark.parametrize(
    ("entries", "day", "books"),
    [
        ([("-30.00",)], 3, {"settled": "P1 P2", "outstanding": "P3"}),
        ([("-30.00",)], 5, {"settled": "P1 P2", "outstanding": "P3"}),
        ([("-30.00",)], 10, {"outstanding": "P1 P2 P3"}),
        ([("30.00",)], 3, {"outstanding": "P1 P2 P3"}),
        ([("-65.00",)], 3, {"settled": "P1 P2 P3"}),
        ([("-10.00",)], 3, {"outstanding": "P1 P2 P3"}),
    ],
)
def test_a_total_settles_its_batch_or_its_file_on_about_its_day(site, entries, day, books):
    bank = Bank(site, "bai2")
    pay(site, *THREE[:2], ("P3", "35.00", 6))
    bank.sends(bai2(*entries, day=day))
    assert bank.books() == books


def test_the_same_id_and_amount_each_week_is_told_apart_by_its_date(site):
    site.set_window(deduplication={"strategy": "FIELD_BASED", "fields": ["paymentId"]})
    bank = Bank(site, "bai2")
    pay(site, ("P1", "10.00"), ("P2", "1.00"))
    pay(site, ("P1", "10.00", 10), ("P2", "2.00", 10), day=9)
    bank.now += timedelta(days=8)
    bank.sends(bai2(("-10.00", "P1"), day=11))
    assert [row["dueOn"] for row in bank.rows("settled")] == ["2026-03-10"]
    bank.sends(bai2(("10.00", "P1", 257), day=12))
    assert "fits several" in bank.unmatched()[0]["why"]
    assert bank.rows("returned") == []


def test_nothing_is_booked_before_its_file_was_made(site):
    site.set_window(
        deduplication={"strategy": "FIELD_BASED", "fields": ["paymentId"], "lookback": "P3D"}
    )
    bank = Bank(site, "bai2")
    pay(site, ("P1", "10.00"))
    pay(site, ("P1", "10.00", 10), day=9)
    bank.now = at("2026-03-10T07:00-04:00")
    bank.sends(bai2(("-10.00", "P1")), bai2(("-10.00", "P1"), day=6))
    assert (bank.books(), bank.kinds()) == (
        {"settled": "P1", "outstanding": "P1"},
        ["BOOKED_TWICE"],
    )


@pytest.mark.parametrize("entry", [("-10.00", "P1", 475), ("-10.00", "INV-7", 495)])
def test_a_cheque_or_a_wire_that_fits_an_ach_payment_is_left_to_a_person(site, entry):
    bank = Bank(site, "bai2")
    pay(site, ("P1", "10.00"))
    bank.sends(bai2(entry))
    assert bank.books() == {"outstanding": "P1"}
    assert "a cheque, a fee or a wire" in bank.unmatched()[0]["why"]


def test_what_two_fit_is_left_to_a_person_who_can_correct_a_mistake(site):
    site.set_action("send-to-bank", {"batchSize": 1})
    bank = Bank(site, "bai2")
    pay(site, ("P1", "10.00"), ("P2", "10.00"), ("P3", "5.00"))
    bank.sends(bai2(("-10.00",)))
    (entry,) = bank.unmatched()
    assert entry["why"].startswith("it has the total of 2 batches")
    assert (bank.books(), bank.kinds()) == ({"outstanding": "P1 P2 P3"}, ["UNMATCHED_ANSWER"])
    with pytest.raises(WrongStateError, match=r"10\.00 and 5\.00"):
        bank.do(match_entry, entry["id"], f"{WINDOW}-3")
    bank.do(match_entry, entry["id"], FILE, [3])
    bank.do(match_entry, entry["id"], f"{WINDOW}-2")
    bank.sends(bai2(("-10.00",), ("3.00",)))
    assert (bank.books(), bank.kinds(), bank.unmatched()) == (
        {"settled": "P2", "outstanding": "P1 P3"},
        [],
        [],
    )
    bank.do(match_entry, entry["id"], None)
    assert bank.books() == {"outstanding": "P1 P2 P3"}
    assert findings(site) == []


@pytest.mark.parametrize(
    ("entry", "why"),
    [
        (ntry("-9.00", "P1"), "it has the reference, but not"),
        (ntry("-10.00", "P1", currency="EUR"), "it has the reference, but not"),
        (ntry("10.00", "P1"), "it is not marked as a return"),
        (ntry("44.00", "X9", code="AC04"), "it is a return, and fits no payment"),
    ],
)
def test_an_entry_that_only_half_fits_needs_a_person(site, entry, why):
    bank = Bank(site, "xml")
    pay(site, *THREE)
    bank.sends(camt(53, entry))
    assert bank.unmatched()[0]["why"].startswith(why)
    assert (bank.books(), bank.kinds()) == ({"outstanding": "P1 P2 P3"}, ["UNMATCHED_ANSWER"])


def test_a_return_that_a_person_matches_acts_like_any_other(site):
    bank = Bank(site, "xml")
    pay(site, *THREE)
    bank.sends(camt(53, ntry("8.50", "P1", code="AC04")))
    bank.do(match_entry, bank.unmatched()[0]["id"], FILE, [3], force=True)
    assert [(row["key"], row["returnCode"]) for row in bank.rows("returned")] == [
        ("paymentId=P1", "AC04")
    ]


def test_mt942_and_mt940_name_a_payment_in_a_reference_or_in_free_text(site):
    bank = Bank(site, "sta")
    pay(site, *THREE)
    entries = ("-10.00", "P1", "Wages"), ("-20.00", "NONREF", "166?00SEPA?20EREF+P?212 SVWZ+March")
    bank.sends(mt(942, *entries))
    assert bank.books() == {"settled": "P1 P2", "outstanding": "P3"}
    bank.sends(
        mt(
            940,
            *entries,
            ("-35.00", "NONREF", "/EREF/P3//REMI/March"),
            ("10.00", "NONREF", "/RTRN/AC04//EREF/P1/"),
        )
    )
    assert (bank.books(), bank.kinds()) == ({"settled": "P2 P3", "returned": "P1"}, [])


def test_a_pending_entry_settles_nothing_and_does_not_hide_the_booked_one(site):
    bank = Bank(
        site,
        "xml",
        deduplication={"strategy": "FIELD_BASED", "fields": ["bankReference"], "lookback": "P9D"},
    )
    pay(site, *THREE)
    bank.sends(camt(52, ntry("-10.00", "P1", status="PDNG")))
    assert "settled" not in bank.books()
    bank.sends(camt(53, ntry("-10.00", "P1")))
    assert bank.books()["settled"] == "P1"


@pytest.mark.parametrize(
    "statements",
    [
        [camt(53, ntry("-10.00", "P1"), ntry("-10.00", "P1"))],
        [camt(53, ntry("-10.00", "P1")), camt(53, ntry("-10.00", "P1", day=4))],
        [camt(53, ntry("-65.00")), camt(53, ntry("-10.00", "P1", day=4))],
    ],
)
def test_a_debit_that_appears_twice_is_an_item(site, monkeypatch, statements):
    bank = Bank(site, "xml")
    pay(site, *THREE)
    bank.sends(*statements)
    assert "BOOKED_TWICE" in bank.kinds()
    twice = Commands(site, monkeypatch).json("settled", "--twice")
    assert [(row["key"], row["timesBooked"]) for row in twice] == [("paymentId=P1", 2)]


def test_a_second_debit_that_the_bank_takes_back_leaves_the_payment_settled(site):
    bank = Bank(site, "bai2")
    pay(site, *THREE)
    bank.sends(bai2(("-10.00", "P1"), ("-10.00", "P1")), bai2(("10.00", "P1", 252), day=4))
    assert bank.books()["settled"] == "P1"


def test_what_is_overdue_is_an_item_until_it_is_booked(site):
    bank = Bank(site, "bai2")
    pay(site, *THREE[:2], ("P3", "35.00", 6))
    bank.sends(bai2(("-10.00", "P1")))
    site.tick("2026-03-05T23:50-05:00")
    assert bank.kinds() == []
    site.tick("2026-03-06T00:10-05:00")
    assert (
        "on no statement: 1, the first dated 2026-03-03"
        in site.attention("NOT_SETTLED")[0]["message"]
    )
    bank.now += timedelta(days=2)
    bank.sends(bai2(("-20.00", "P2"), day=5))
    assert bank.kinds() == []
    site.tick("2026-03-11T00:10-04:00")
    assert bank.kinds() == ["NOT_SETTLED"]
    assert bank.do(settle, FILE) == 1
    assert (bank.books(), bank.kinds(), findings(site)) == ({"settled": "P1 P2 P3"}, [], [])


@pytest.mark.parametrize("why", ["none is read", "switched off", "another client's"])
def test_nothing_is_overdue_where_no_statement_can_come(site, why):
    if why != "none is read":
        Bank(site, "bai2")
    if why == "switched off":
        site.set_action("send-to-bank", {"answers": {"onStatements": False}})
    elif why == "another client's":
        with site.editing("profiles/answers.yaml") as profile:
            profile["clientId"] = "other"
    pay(site, *THREE)
    site.tick("2026-03-06T00:10-05:00")
    assert site.kinds() == []


def test_any_format_is_followed_by_a_field_that_the_bank_repeats(site):
    with site.editing("specs/payments.yaml") as spec:
        del spec["outbound"]
    site.set_action("send-to-bank", {"answers": {"reference": "paymentId"}})
    bank = Bank(site, "bai2")
    pay(site, *THREE)
    assert site.window()["deliveries"][0]["settlement"]["outstanding"]["credits"] == "65.00"
    bank.sends(bai2(("-20.00", "P2")))
    assert (bank.books(), findings(site)) == ({"settled": "P2", "outstanding": "P1 P3"}, [])


def test_sensitive_values_are_in_no_list(site):
    with site.editing("specs/payments.yaml") as spec:
        spec["fields"][0]["sensitive"] = spec["fields"][4]["sensitive"] = True
    bank = Bank(site, "bai2")
    pay(site, ("P777", "43.21"), ("P888", "98.76"))
    bank.sends(bai2(("-43.21", "P777"), ("43.21", "P777", 257)))
    lists = [
        *map(bank.rows, ("returned", "outstanding")),
        answers.returns(site.pipeline(), Scope()),
    ]
    assert list(map(len, lists)) == [1, 1, 1]
    assert not any(
        text in str([lists, site.window()]) for text in ("P777", "P888", "43.21", "98.76")
    )


@pytest.mark.parametrize("order", [1, -1])
def test_a_batch_is_booked_without_its_rejected_payments_whichever_comes_first(site, order):
    message_id = send_pain001(site)
    bank = Bank(site, "xml")
    rejection = (
        "xml",
        report(message_id, blocks=block(f"{message_id}-B1", transfer("P2", "RJCT", 10))),
    )
    for file in [rejection, camt(53, ntry("-10.00", batch=f"{message_id}-B1"))][::order]:
        bank.sends(file)
    assert (bank.books(), bank.kinds()) == (
        {"settled": "P1", "returned": "P2", "outstanding": "P3"},
        [],
    )


def test_a_crash_after_the_commit_leaves_nothing_unmatched(site, monkeypatch):
    bank = Bank(site, "bai2")
    pay(site, *THREE)

    def die(*_):
        raise Crash

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(reconcile, "_match", die)
        bank.sends(bai2(("-65.00",)))
    assert any("still to be matched" in one for one in findings(site))
    restart(site)
    site.tick(bank.now.isoformat())
    assert (bank.books(), findings(site)) == ({"settled": "P1 P2 P3"}, [])


def test_the_audit_works_the_figures_out_anew(site):
    Bank(site, "bai2")
    pay(site, *THREE)
    with site.pipeline().ledger.write() as db:
        figures = SETTLEMENTS.get(db, FILE).figures
        SETTLEMENTS.set(
            db,
            FILE,
            figures=figures
            | {"settled": figures["outstanding"], "outstanding": figures["settled"]},
        )
    assert findings(site) == [
        f"Delivery {FILE}: the ledger's figures are not what the bank's answers give."
    ]


class TestOrderAndRepetition:
    @pytest.fixture(scope="class")
    @classmethod
    def paid(cls, tmp_path_factory):
        site = Site(tmp_path_factory.mktemp("paid") / "project")
        site.set_window(returns={"blockOn": ["R02", "AC04"], "applyChanges": True})
        Bank(site, "bai2", "xml", "sta", "ach", "txt")
        pay(
            site,
            *THREE,
            ("P4", "1.00"),
            ("P5", "2.00", 4),
            ("P6", "3.00", 4),
            ("P7", "7.00", 5),
            ("P8", "8.00", 5),
        )
        entries = sent_entries(site)
        first, second, back = (
            ntry("-10.00", "P1"),
            ntry("-20.00", "P2"),
            ntry("20.00", "P2", day=4, code="AC04"),
        )
        twice = ntry("-1.00", "P4", bank="A"), ntry("-1.00", "P4", bank="B")
        return site, [
            acknowledgement("ACH_20260302_1.ach", "ACCP"),
            camt(52, first, ntry("-35.00", "P3", status="PDNG")),
            camt(54, first, second),
            camt(53, first, second, *twice, ntry("-99.00", "RENT"), ntry("-6.00", "P7", day=5)),
            camt(54, back),
            bai2(("-5.00",), ("20.00", "P2", 257), day=4),
            mt(942, ("-2.00", "P5", "Wages"), day=4),
            ("ach", returned(entries[1], "R02") + returned(entries[0], "C01", number=2)),
        ]

    @pytest.mark.slow
    @settings(derandomize=True, deadline=None, max_examples=20, database=None)
    @given(data=st.data())
    def test_they_change_no_result(self, paid, tmp_path_factory, data):
        original, files = paid
        site = Site(tmp_path_factory.mktemp("answered") / "project")
        site.copy_from(original)
        dedupe = data.draw(st.sampled_from([{"strategy": "NONE"}, {"lookback": "P30D"}, None]))
        bank = Bank(site, "bai2", "xml", "sta", "ach", "txt", deduplication=dedupe)
        again = data.draw(st.lists(st.sampled_from(files), max_size=4))
        # In other bytes, so that it is not known for the same file.
        coming = data.draw(
            st.permutations(
                [*files, *((kind, text + "\n" * n) for n, (kind, text) in enumerate(again))]
            )
        )
        while coming:
            some = data.draw(st.integers(1, 4))
            bank.sends(*coming[:some])
            del coming[:some]
        pipeline = site.pipeline()
        assert bank.books() == {
            "settled": "P1 P4 P5 P6",
            "returned": "P2",
            "outstanding": "P3 P7 P8",
        }
        assert {
            row["key"]: row["timesBooked"]
            for row in bank.rows("settled")
            if row["timesBooked"] != 1
        } == {"paymentId=P4": 2}
        assert sorted(one["code"] for one in answers.returns(pipeline, Scope())) == ["C01", "R02"]
        assert sorted(one["kind"] for one in answers.blocks(pipeline, Scope())) == [
            "BLOCK",
            "CHANGE",
        ]
        assert [(one["state"], one["amount"]) for one in bank.unmatched(True)] == [
            ("UNMATCHED", "-6.00"),
            ("NOT_OURS", "-99.00"),
        ]
        assert set(bank.kinds()) - {"REPEATED_FILE"} == {
            "ACCOUNT_BLOCKED",
            "BOOKED_TWICE",
            "UNMATCHED_ANSWER",
        }
        assert (site.window()["deliveries"][0]["answer"], findings(site)) == ("ACKNOWLEDGED", [])
