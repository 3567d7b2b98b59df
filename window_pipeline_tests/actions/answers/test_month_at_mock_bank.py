"""March 2026 with mock-bank behind OpenSSH. What we say of each payment is what its books say."""

from collections import Counter
from datetime import date, timedelta
from decimal import Decimal
from itertools import count

import pytest

from window_pipeline.actions.answers.payment_rows import Scope
from window_pipeline.operations.dismiss import dismiss
from window_pipeline.operations.reprocess import reprocess
from window_pipeline.reports import answers
from window_pipeline_tests.bank import SPECS
from window_pipeline_tests.servers import mock_bank as server
from window_pipeline_tests.servers.sftp import USER
from window_pipeline_tests.single_payments import findings

DAYS = [day for n in range(30) if (day := date(2026, 3, 2) + timedelta(n)).weekday() < 5]
DOLLARS, EUROS = "ACME", "GLOBEX"
HEADER = "id,name,account,amount,due"
NOTICES = {"RETURNS", "REFUSED_FILE", "WITHHELD", "ACCOUNT_BLOCKED"}
ROUTING = "999999992"
CLOSED = {DOLLARS: "0000000003", EUROS: "NL84MOCK0000000003"}
ELSEWHERE = {DOLLARS: "7700123", EUROS: "DE89370400440532013000"}


def nacha(code, description):
    settings = {
        "immediateDestination": ROUTING,
        "immediateDestinationName": "MOCK BANK",
        "immediateOrigin": "0000000001",
        "immediateOriginName": "ACME",
        "originatingDfi": ROUTING[:8],
        "companyName": "ACME",
        "companyId": "0000000001",
        "secCode": "PPD",
        "entryDescription": description,
    }
    fields = {"id": "individualId", "name": "individualName", "account": "accountNumber"}
    fixed = {"transactionCode": code, "routingNumber": ROUTING}
    return {"format": "NACHA", "nacha": settings}, fields | {"due": "effectiveDate"}, fixed


def iso(format_, ours, theirs, due, fixed, **settings):
    settings |= {f"{ours}Name": "Globex", f"{ours}Account": "NL14MOCK0000000002", "currency": "EUR"}
    fields = {"id": "endToEndId", "name": f"{theirs}Name", "account": f"{theirs}Account"}
    return {"format": format_, "iso20022": settings}, fields | {"due": due}, fixed


# Each profile's account at the bank, and how its file is written.
PROFILES = {
    "wages": (DOLLARS, nacha("22", "PAYROLL")),
    "dues": (DOLLARS, nacha("27", "DUES")),
    "bills": (EUROS, iso("ISO20022", "debtor", "creditor", "executionDate", {})),
    "fees": (
        EUROS,
        iso(
            "ISO20022_DEBIT",
            "creditor",
            "debtor",
            "collectionDate",
            {"mandateId": "M1", "mandateDate": "2025-01-01"},
            version="pain.008.001.08",
            creditorId="DE98ZZZ09999999999",
            sequenceType="RCUR",
        ),
    ),
}


def action(name, type_, order, **config):
    head = {"id": name, "condition": "ON_CLOSING", "type": type_, "executionOrder": order}
    return head | {"config": {"specId": name, "integrationId": name} | config}


def profile(name, hours, actions, **keys):
    start, end = (f"0 {hour} * * MON-FRI" for hour in hours)
    frequency = {"startCronExpression": start, "endCronExpression": end}
    return {"id": name, "window": {"frequency": frequency} | keys, "actions": actions}


def write_project(site, login, top):
    for old in ("profiles/payroll.yaml", "specs/payments.yaml"):
        (site.root / old).unlink()
    site.write("integrations/folders.yaml", "[]")
    site.set_integration("bank", **login, remoteOutboundDirectory=f"{top}/in")
    types = {"amount": "AMOUNT", "due": "DATE"}
    fields = [{"name": name, "type": types.get(name, "STRING")} for name in HEADER.split(",")]
    for name, (account, (outbound, mapped, fixed)) in PROFILES.items():
        mappings = [
            *(
                {"sourceField": a, "targetField": b}
                for a, b in (mapped | {"amount": "amount"}).items()
            ),
            *({"targetField": a, "defaultValue": b} for a, b in fixed.items()),
        ]
        pattern = f"{name}-{{day}}-{{sequence}}.{'ach' if account == DOLLARS else 'xml'}"
        outbound = outbound | {"fileNamingPattern": pattern, "fieldMappings": mappings}
        spec = {"id": name, "format": "CSV", "hasHeader": True, "fields": fields}
        site.write(f"specs/{name}.yaml", spec | {"outbound": outbound})
        (site.root / "data" / name).mkdir()
        site.set_integration(name, inboundDirectory=f"data/{name}", minAgeSeconds=0)
        send = action(name, "EVENTS_TO_FILE", 2, integrationId="bank") | {"id": "send"}
        send["config"]["answers"] = {"acknowledgeWithin": "PT4H"}
        keys = {
            "deduplication": {"strategy": "FIELD_BASED", "fields": ["id"], "lookback": "P60D"},
            "returns": {"blockOn": ["R02", "AC04"]},
        }
        actions = [action(name, "FILE_TO_EVENTS", 1), send]
        site.write(f"profiles/{name}.yaml", profile(name, (8, 9), actions, **keys))
    readers = []
    for order, kind in enumerate(("txt", "xml", "ach", "bai2"), 1):
        site.write(f"specs/{kind}.yaml", {"id": kind, **SPECS[kind]})
        folder = {"remoteInboundDirectory": f"{top}/out", "filePattern": f"*.{kind}"}
        site.set_integration(kind, **login, **folder, minAgeSeconds=0)
        readers.append(action(kind, "FILE_TO_EVENTS", order) | {"continueOnFailure": True})
    site.write("profiles/answers.yaml", profile("answers", (6, 7), readers))


class Month:
    def __init__(self, site, bank):
        self.site, self.bank, self._numbers = site, bank, count(1)
        self.items = {}
        """The kinds of attention item that were open, by the day of the month."""

    def behave(self, account, behaviour, **parameters):
        changes = {"behaviour": behaviour, "parameters": parameters}
        self.bank.patch(f"/_mock/accounts/{account}", json=changes).raise_for_status()

    def morning(self, day):
        """Reads what the bank has sent overnight."""
        self.bank.post(f"/_mock/advance?to={day}").raise_for_status()
        for hour in (6, 7):
            self.site.tick(f"{day}T{hour:02}:00Z")
        self.look(day)

    def look(self, day):
        if kinds := Counter(self.site.kinds()):
            self.items[day.day] = dict(kinds)

    def send(self, day, closed=False):
        """Three payments of each profile, due on the next weekday."""
        due = day + timedelta(3 if day.weekday() == 4 else 1)
        self.site.tick(f"{day}T08:00Z")
        for name, (account, _) in PROFILES.items():
            payees = [ELSEWHERE[account]] * 2 + [(CLOSED if closed else ELSEWHERE)[account]]
            amounts = [next(self._numbers) * Decimal("1.37") for _ in payees]
            lines = [
                f"{name.upper()}-{day.day}-{n},Ann,{payees[n]},{amounts[n]},{due}" for n in range(3)
            ]
            text = "\n".join([HEADER, *lines, ""])
            self.site.write(f"data/{name}/{day}.csv", text)
        self.site.tick(f"{day}T09:00Z")
        self.bank.post("/_mock/drop/scan").raise_for_status()

    def dismiss(self, day):
        """What only tells of something, so that the next morning's items are new ones."""
        ids = [item["id"] for item in self.site.attention() if item["kind"] in NOTICES]
        if ids:
            self.site.operate(dismiss, ids, now=f"{day}T07:40Z")

    def our_books(self):
        pipeline = self.site.pipeline()
        rows = [
            (row["key"].removeprefix("id="), standing, Decimal(row["amount"]))
            for standing in ("settled", "returned", "outstanding")
            for row in answers.payments(pipeline, standing, Scope())
        ]
        return sorted(rows)

    def its_books(self):
        def standing(one):
            if one["status"] in ("rejected", "returned"):
                return "returned"
            return "settled" if one["booked_at"] else "outstanding"

        every = [
            *self.bank.get("/_mock/payments").json(),
            *self.bank.get("/_mock/collections").json(),
        ]
        return sorted(
            (one["end_to_end_id"], standing(one), Decimal(one["amount"]) / 100) for one in every
        )


@pytest.fixture
def month(site, sftp_server, tmp_path, monkeypatch):
    top = sftp_server.new_folder()
    for name in ("in", "out"):
        (top / name).mkdir()
        (top / name).chmod(0o777)
    site.write("known_hosts", f"[127.0.0.1]:{sftp_server.port} {sftp_server.host_key()}\n")
    monkeypatch.setenv("BANK_KEY", sftp_server.private_key.read_text())
    login = {"type": "SFTP", "host": "127.0.0.1", "port": sftp_server.port, "username": USER}
    login |= {"credentialRef": "env:BANK_KEY", "knownHostsFile": "known_hosts"}
    write_project(site, login, top)
    options = ["--drop-dir", top / "in", "--pickup-dir", top / "out", "--drop-settle-ms", 0]
    with server.mock_bank(
        tmp_path, "2026-03-02T06:00", *options, "--drop-interval-ms", 10**7
    ) as bank:
        for account, changes in (
            (DOLLARS, {"format": "nacha", "currency": "USD"}),
            (EUROS, {"behaviour": "accept", "balance": 10**7}),
        ):
            bank.client.patch(f"/_mock/accounts/{account}", json=changes).raise_for_status()
        yield Month(site, bank.client)


@pytest.mark.torture
def test_our_books_are_the_banks_and_each_trouble_is_told_of(month):
    site = month.site
    behaviours = {5: "reject-file", 10: "silent", 24: "statement-gap"}
    for day in DAYS:
        month.morning(day)
        assert month.our_books() == month.its_books(), day
        month.dismiss(day)
        for account in (DOLLARS, EUROS):
            month.behave(account, behaviours.get(day.day, "accept"))
        for item in site.attention("FILE_REJECTED"):
            site.operate(reprocess, item["windowId"], now=f"{day}T07:45Z")
        if day.day == 13:
            month.behave(DOLLARS, "return-later", days=8, reason="R03", end_to_end_id="WAGES-13-1")
            month.behave(EUROS, "return-later", days=8, reason="MD07", end_to_end_id="BILLS-13-1")
        if day.day == 18:
            for name, reason in (("DUES-4-0", "R10"), ("FEES-4-0", "MD06")):
                path = f"/_mock/collections/{name}/refuse"
                month.bank.post(path, json={"reason": reason}).raise_for_status()
        month.send(day, closed=day.day in (3, 26))
        if day.day == 10:
            site.tick(f"{day}T13:05Z")
            month.look(day)
    assert month.items == {
        4: {"RETURNS": 1, "ACCOUNT_BLOCKED": 4},
        6: {"RETURNS": 1, "FILE_REJECTED": 4},
        10: {"NO_ANSWER": 4},
        19: {"RETURNS": 1},
        25: {"REFUSED_FILE": 2},
        26: {"RETURNS": 1},
        27: {"WITHHELD": 4},
    }
    books = month.our_books()
    assert (books, findings(site)) == (month.its_books(), [])
    standings = Counter(standing for _, standing, _ in books)
    assert standings == {"settled": 240, "returned": 8, "outstanding": 12}
