from types import SimpleNamespace

import achkit
import pytest

from window_pipeline.errors import UsageError
from window_pipeline.project.load_partial import load_partial
from window_pipeline_tests.actions.notify.outside import wired
from window_pipeline_tests.api.test_api import EVENTS, client, event
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import (
    CUT_OFF,
    MORNING,
    NEXT_CUT_OFF,
    NEXT_WINDOW,
    WINDOW,
    payments,
)
from window_pipeline_tests.records.bank_messages import ANN, BOB
from window_pipeline_tests.records.formats.test_iso20022_writing import PAYER, texts, valid
from window_pipeline_tests.records.formats.test_mock_bank import mock_bank  # noqa: F401
from window_pipeline_tests.single_payments import (
    HOLD,
    NOON,
    allow_undated,
    cancel,
    close,
    findings,
    rows,
    take,
    trace,
)

TABLE = """id,companyName,companyId,offsetRoutingNumber,offsetAccountNumber,dailyCreditLimit,email
acme,ACME,1111111111,011000015,7001,100,acme@example.com
bolt,BOLT,2222222222,,,,bolt@example.com
"""


@pytest.fixture
def site(site):
    site.write("originators.csv", TABLE)
    site.set_integration("inbox", filePattern="{originator}_*.csv")
    with site.editing("profiles/payroll.yaml") as profile:
        profile["originators"] = "originators.csv"
    return site


def batches(site):
    """Each entry as its company, id and cents."""
    found = []
    for line in (line for path in site.files() for line in path.read_text().splitlines()):
        if line[0] == "5":
            company = line[4:20].strip()
        elif line[0] == "6":
            found.append((company, line[39:54].strip(), int(line[29:39])))
    return sorted(found)


def test_one_file_has_each_clients_batches_and_offset_and_keys_are_their_own(site):
    site.drop("acme_1.csv", payments(2))
    site.drop("acme_2.csv", payments(1))
    site.drop("bolt_1.csv", payments(2))
    close(site, 2)
    own = [("P1", 1000), ("P2", 1000)]
    assert batches(site) == [
        ("ACME", "OFFSET", 2000),
        *(("ACME", *e) for e in own),
        *(("BOLT", *e) for e in own),
    ]
    assert (len(site.files()), site.counts(), findings(site)) == (1, (5, 4, 0, 1), [])


def two_hundred(site, offsets):
    funding = "011000015,7001" if offsets else ","
    table = (f"c{n},CLIENT {n},{1_000_000_000 + n},{funding},,\n" for n in range(200))
    site.write("originators.csv", TABLE.splitlines(True)[0] + "".join(table))
    for n in range(200):
        site.drop(f"c{n}_1.csv", payments(2, first=2 * n))
    close(site, 2)
    (file,) = site.files()
    return file


@pytest.mark.slow
def test_two_hundred_give_one_valid_file(site):
    file = two_hundred(site, offsets=True)
    assert achkit.validate(file.read_text()) == {"ok": True, "errors": []}
    assert len({company for company, *_ in batches(site)}) == 200
    assert len(batches(site)) == 600


def test_mock_bank_takes_the_file_of_two_hundred(site, mock_bank):  # noqa: F811
    """Without offsets, since it takes no file with both credits and debits."""
    summary, *found = mock_bank.validate(two_hundred(site, offsets=False).read_bytes())
    assert (found, " 400 " in summary) == ([], True)


def test_pain001_has_a_block_for_each(site):
    site.write(
        "originators.csv",
        f"id,companyName,companyId,debtorAccount\nacme,Acme,1,{ANN}\nbolt,Bolt,2,\n",
    )
    fields = [
        {"name": "paymentId"},
        {"name": "creditorName"},
        {"name": "creditorAccount"},
        {"name": "amount", "type": "AMOUNT"},
    ]
    payer = {"debtorName": "Bureau", "debtorAccount": PAYER, "currency": "EUR"}
    site.write(
        "specs/payments.yaml",
        {
            "id": "payments",
            "format": "CSV",
            "fields": fields,
            "outbound": {"format": "ISO20022", "iso20022": payer},
        },
    )
    for whose in ("acme", "bolt"):
        site.drop(
            f"{whose}_1.csv", f"paymentId,creditorName,creditorAccount,amount\nP1,Payee,{BOB},5\n"
        )
    close(site, 2)
    root = valid(SimpleNamespace(path=site.files()[0]))
    assert texts(root, "Dbtr/Nm") == ["Acme", "Bolt"]
    assert texts(root, "DbtrAcct/Id/IBAN") == [ANN, PAYER]


def test_a_refused_file_holds_back_its_client_alone(site):
    site.drop("acme_1.csv", "nothing,useful\n1,2\n")
    site.drop("bolt_1.csv", payments(1))
    site.drop("bolt-2.csv", payments(1))
    close(site, 2)
    assert (batches(site), site.kinds()) == (
        [("BOLT", "P1", 1000)],
        ["REFUSED_FILE", "UNKNOWN_ORIGINATOR"],
    )
    assert [path.name for path in site.files(site.inbox)] == ["bolt-2.csv"]


def test_a_passed_limit_holds_back_its_client_alone_until_there_is_room(site):
    site.drop("acme_1.csv", rows(("P1", 60, 9), ("P2", 50, 9)))
    site.drop("bolt_1.csv", payments(1))
    close(site, 2)
    close(site, 3)
    (item,) = site.attention()
    assert (item["kind"], item["windowId"], site.paid()) == ("OVER_LIMIT", NEXT_WINDOW, ["P1"])
    cancel(site, "paymentId=P2", originator="acme", now="2026-03-03T18:00-05:00")
    close(site, 4)
    assert batches(site) == [("ACME", "OFFSET", 6000), ("ACME", "P1", 6000), ("BOLT", "P1", 1000)]
    assert (site.kinds(), findings(site)) == ([], [])


def test_the_limit_is_for_all_cutoffs_of_a_day(site):
    site.set_window(
        cutoffs=[{"at": "10:30"}, {"at": "20:00"}], frequency={"recurringInterval": "PT1H"}
    )
    site.tick("2026-03-02T09:00-05:00")
    for number, now in enumerate(("2026-03-02T10:30-05:00", "2026-03-02T20:00-05:00")):
        site.drop(f"acme_{number}.csv", rows((f"P{number}", 60, 9)))
        site.tick(now)
    assert (site.paid(), site.kinds()) == (["P0", "OFFSET"], ["OVER_LIMIT"])
    site.tick("2026-03-03T10:30-05:00")
    assert (site.paid(), site.kinds()) == (["P0", "OFFSET", "P1", "OFFSET"], [])


def test_a_same_day_limit_does_not_let_part_of_a_payroll_past_the_daily_one(site):
    allow_undated(site)
    cutoffs = [{"at": "10:30", "sameDay": True, "sameDayLimit": 50}, {"at": "20:00"}]
    site.set_window(cutoffs=cutoffs, frequency={"recurringInterval": "PT1H"})
    site.tick("2026-03-02T09:00-05:00")
    take(site, "acme_1.csv", rows(("P1", 95, None), ("P2", 9, None)), "2026-03-02T10:30-05:00")
    assert (site.paid(), site.kinds()) == ([], ["OVER_LIMIT"])


def test_a_clients_records_without_a_key_are_not_one_record_and_a_repeat_is_told(site):
    take(site, "acme_1.csv", rows(("N/A", 1, 9), ("N/A", 2, 9)), CUT_OFF)
    take(site, "acme_2.csv", rows(("N/A", 1, 9), ("P1", 3, 9), ("P2", 4, 9)), NEXT_CUT_OFF)
    assert [cents for _, name, cents in batches(site) if name != "OFFSET"] == [100, 200, 300, 400]
    assert site.kinds() == ["REPEATED_FILE"]


def test_a_copied_row_and_an_empty_account_are_warned_of(site):
    with site.editing("specs/payments.yaml") as spec:
        spec["outbound"]["nacha"]["offset"] = {"routingNumber": "011000015", "accountNumber": "9"}
    site.write("originators.csv", TABLE + "cask,CASK,3333333333,011000015,7001,,\n")
    assert [one.split(".")[1] for one in site.problems()] == [
        "csv:3: warning: bolt has no offsetAccountNumber, so it is paid from the spec's account",
        "csv:4: warning: cask has the same offsetAccountNumber as acme",
    ]


def a_mixed_day(site):
    site.set_action("send-to-bank", HOLD)
    site.drop(
        "acme_1.csv",
        rows(("P1", 10, 3), ("P2", 20, 3), ("P3", 30, 9), ("P4", "x", 3), ("P1", 10, 3)),
    )
    site.drop("bolt_1.csv", rows(("P1", 777, 3), ("P2", 777, 9), ("P3", "y", 3)))
    site.drop("bolt_2.csv", "nothing\n1\n")
    site.tick(MORNING)
    with pytest.raises(UsageError, match="2 records have paymentId=P2"):
        cancel(site, "paymentId=P2")
    cancel(site, "paymentId=P2", originator="acme")


def test_status_and_trace_for_one_client_show_nothing_of_another(site, monkeypatch):
    a_mixed_day(site)
    site.tick(CUT_OFF)
    command, own = Commands(site, monkeypatch), ("--originator", "acme")
    (window,) = command.json("status", *own)["windows"]
    assert window["counts"] == {"received": 5, "accepted": 3, "rejected": 1, "duplicates": 1}
    totals = {
        name: one["amount"] for name, one in window["destinations"][0]["totals"].items() if one
    }
    assert totals == {
        "delivered": "10.00",
        "cancelled": "20.00",
        "waiting": "30.00",
        "pending": "0.00",
    }
    for arguments in (["status"], ["status", WINDOW], ["trace", "payroll", "paymentId=P1"]):
        for shown in (command(*arguments, *own), command(*arguments, *own, "--json")):
            assert "bolt" not in shown and "777." not in shown and "787." not in shown
    assert "acme_1.csv:5: amount" in command("status", WINDOW, *own)
    assert "Did you mean 'acme'?" in site.cli("status", "--originator", "acne").stderr


def test_a_client_that_has_left_the_table_sees_that_its_payments_were_withheld(site, monkeypatch):
    a_mixed_day(site)
    site.tick(CUT_OFF)
    site.write("originators.csv", TABLE.partition("bolt")[0])
    close(site, 6)
    assert [one for one in batches(site) if one[0] == "BOLT"] == [("BOLT", "P1", 77700)]
    shown = Commands(site, monkeypatch)("status", "--originator", "bolt")
    assert "Withheld from bank: 1 (amount 777.00)" in shown


def test_each_client_is_told_its_own_figures(site, monkeypatch):
    with wired(site, monkeypatch) as outside:
        template = (
            "{{originator.companyName}}: {{totals.amount}} in {{eventCount}}, "
            "{{counts.waiting}} later{{#each deliveries}}, {{totals.amount}} sent{{/each}}"
        )
        outside.notify(
            "tell", "ON_CLOSING", "EMAIL", template, recipients=["{email}"], perOriginator=True
        )
        outside.notify(
            "warn",
            "ON_ATTENTION",
            "EMAIL",
            "{{#each attention}}{{kind}}{{/each}}",
            recipients=["{email}"],
            perOriginator=True,
        )
        a_mixed_day(site)
        site.tick(CUT_OFF)
    assert [(*mail.recipients, mail.text.strip()) for mail in outside.mail.mails] == [
        ("bolt@example.com", "REFUSED_FILE"),
        ("acme@example.com", "ACME: 10.00 in 1, 1 later, 10.00 sent"),
        ("bolt@example.com", "BOLT: 777.00 in 1, 1 later, 777.00 sent"),
    ]


def test_each_client_gets_a_report_of_its_own(site):
    site.set_integration("clients", outboundDirectory="data/clients")
    site.write("specs/ids.yaml", {"id": "ids", "format": "CSV", "fields": [{"name": "paymentId"}]})
    config = {
        "specId": "ids",
        "integrationId": "clients",
        "fileNamingOverride": "{originator}/{windowId}.csv",
    }
    site.add_action("report", "ON_CLOSING", "EVENTS_TO_FILE", 3, config)
    site.drop("acme_1.csv", payments(1))
    site.drop("bolt_1.csv", payments(1, first=2))
    site.drop("acme_2.csv", payments(1, first=3))
    close(site, 2)
    reports = {
        path.parent.name: path.read_text().split()[1:]
        for path in site.files(site.root / "data/clients")
    }
    assert (reports, findings(site)) == ({"acme": ["P1", "P3"], "bolt": ["P2"]}, [])


def test_a_folder_that_is_missing_stops_no_other(site):
    site.set_integration("inbox", inboundDirectory="data/inbox/{originator}", filePattern="*.csv")
    (site.inbox / "bolt").mkdir()
    site.drop("bolt/a.csv", payments(1))
    (site.inbox / "acme").write_text("")
    close(site, 2)
    assert (batches(site), site.kinds()) == ([("BOLT", "P1", 1000)], ["UNREADABLE_INBOX"])


def test_a_file_that_has_not_come_by_its_time_is_told_until_it_comes(site):
    site.write(
        "originators.csv", "id,companyName,companyId,expectedBy\nacme,A,1,11:00\nbolt,B,2,11:00\n"
    )
    site.drop("bolt_1.csv", payments(1))
    site.drop("acme_empty.csv", payments(0))
    for now in (MORNING, "2026-03-02T10:59-05:00"):
        site.tick(now)
    assert site.kinds() == []
    site.tick(NOON)
    (item,) = site.attention()
    assert "No file of acme had come by 11:00 on 2026-03-02" in item["message"]
    site.drop("acme_1.csv", payments(1))
    for now in ("2026-03-02T13:00-05:00", "2026-03-02T13:01-05:00"):
        site.tick(now)
    assert site.kinds() == []


def test_a_post_must_say_whose_it_is(site):
    api = client(site)
    assert api.post(EVENTS, json=event(1)).status_code == 422
    assert api.post(EVENTS + "?originator=nobody", json=event(1)).status_code == 422
    for whose in ("acme", "bolt"):
        posted = api.post(
            f"{EVENTS}?originator={whose}", json=event(1), headers={"Idempotency-Key": "1"}
        )
        assert posted.json()["counts"]["accepted"] == 1
    assert [one["record"]["originator"] for one in trace(site, "P1")] == ["acme", "bolt"]


@pytest.mark.parametrize(
    "saved",
    [
        TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        ("sep=;\n" + TABLE.replace(",", ";") + ";;;;;;\n").encode(),
        TABLE.replace(",", "\t").encode("utf-16"),
        TABLE.replace("companyName", "Company name").replace(",100,", ',"$100.00",').encode(),
        TABLE.replace("011000015", '"=""011000015"""').replace("\n", ",,\n").encode(),
    ],
)
def test_the_table_reads_as_a_spreadsheet_saves_it(site, saved):
    clean = site.pipeline().project.profile("payroll").originators
    (site.root / "originators.csv").write_bytes(saved)
    assert site.pipeline().project.profile("payroll").originators == clean


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("011000015", "11000015", "2: error: offsetRoutingNumber has lost its leading zero"),
        ("011000015", "011000016", "2: error: offsetRoutingNumber is not"),
        ("2222222222", "2.22E+09", "3: error: companyId has been rounded"),
        ("2222222222", "2222222.0", "3: error: companyId has been formatted as an amount"),
        ("BOLT", "BOLT AND SONS, INC", "3: error: a value stands under no heading"),
        ("BOLT", "BOLT AND SONS LIMITED", "3: error: companyName is not up to 16 characters"),
        ("bolt,", "ACME,", "3: error: line 2 has the id 'acme' too"),
        (
            "bolt,",
            "acme_2,",
            "3: error: a file of acme_2 in 'inbox' could be taken for one of acme",
        ),
        (",100,", ",lots,", "2: error:"),
        ("dailyCreditLimit", "dailyLimit", "1: error: there is no column 'dailyLimit'"),
        ("email", "specId", "2: error: there is no spec 'acme@example.com'"),
        ("email", "expectedBy", "2: error: expectedBy: 'acme@example.com' is not a time of day"),
    ],
)
def test_the_tables_faults_come_with_their_line(site, old, new, said):
    site.write("originators.csv", TABLE.replace(old, new))
    assert site.problems()[0].startswith(f"originators.csv:{said}")


@pytest.mark.parametrize("fault", [("011000015", "11000015"), ("BOLT", "BOLT AND SONS LIMITED")])
def test_a_faulty_table_stops_only_its_profile(site, fault):
    site.write("originators.csv", TABLE.replace(*fault))
    tables = {name: {"type": "CSV", "path": f"data/{name}"} for name in ("a", "b")}
    site.write(
        "profiles/lake.yaml",
        {
            "id": "lake",
            "dataObjects": tables,
            "actions": {"copy": {"type": "COPY", "inputId": "a", "outputId": "b"}},
        },
    )
    assert list(load_partial(site.root).profiles) == ["lake"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"type": "STRING"}, "'effectiveDate' as STRING, not as DATE"),
        ({"name": "payDate"}, "has 'payDate' and no 'effectiveDate'"),
    ],
)
def test_a_layout_whose_date_would_be_lost_is_refused(site, change, said):
    site.set_action("send-to-bank", HOLD)
    with site.editing("specs/payments.yaml") as spec:
        fields = [*spec["fields"][:-1], spec["fields"][-1] | change]
    site.write("specs/own.yaml", {"id": "own", "format": "CSV", "fields": fields})
    site.write("originators.csv", "id,companyName,companyId,specId\nacme,A,1,own\n")
    in_table, in_profile = site.problems()
    assert said in in_table and "spec 'own'" in in_profile


def test_an_inbox_must_say_whose_a_file_is(site):
    site.set_integration("inbox", filePattern="*.csv")
    assert "nothing in 'inbox' says whose its records are" in site.problems()[0]
