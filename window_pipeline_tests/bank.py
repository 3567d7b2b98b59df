"""A bank whose statements the tests write, and a profile that reads whatever it sends."""

from datetime import timedelta
from decimal import Decimal
from itertools import count

from window_pipeline.actions.answers.payment_rows import Scope
from window_pipeline.operations import windows
from window_pipeline.reports import answers
from window_pipeline_tests.harness import HEADER, WINDOW, at

FILE = f"{WINDOW}-1"
WEDNESDAY = "2026-03-04T07:00-05:00"

_ISO = ["pain.002", "pacs.004", "camt.052", "camt.053", "camt.054"]
SPECS = {
    "bai2": {"format": "BAI2"},
    "xml": {"format": "ISO20022", "fields": [{"name": "messageType", "allowedValues": _ISO}]},
    "sta": {"format": "SWIFT_MT"},
    "ach": {"format": "NACHA", "controlRecord": {"required": False}},
    "txt": {
        "format": "KEY_VALUE",
        "fields": [{"name": "name"}, {"name": "status"}],
        "acknowledgement": {
            "file": "name",
            "status": "status",
            "accepted": ["ACCP", "PART"],
            "rejected": ["RJCT"],
        },
    },
}


class Bank:
    def __init__(self, site, *kinds, deduplication=None):
        """Each kind is the extension of the files that are read with one of SPECS."""
        self.site, self.now, self._numbers = site, at(WEDNESDAY), count(1)
        (site.root / "data/mailbox").mkdir(exist_ok=True)
        actions = []
        for order, kind in enumerate(kinds, 1):
            site.write(f"specs/{kind}.yaml", {"id": kind, **SPECS[kind]})
            folders = {"inboundDirectory": "data/mailbox", "archiveDirectory": "data/read"}
            site.set_integration(kind, **folders, filePattern=f"*.{kind}", minAgeSeconds=0)
            head = {
                "id": kind,
                "condition": "ON_CLOSING",
                "type": "FILE_TO_EVENTS",
                "executionOrder": order,
            }
            actions.append(
                head
                | {"config": {"specId": kind, "integrationId": kind}, "continueOnFailure": True}
            )
        frequency = {"startCronExpression": "0 1 1 1 *", "endCronExpression": "0 2 1 1 *"}
        window = {"frequency": frequency} | (
            {"deduplication": deduplication} if deduplication else {}
        )
        site.write("profiles/answers.yaml", {"id": "answers", "window": window, "actions": actions})

    def sends(self, *files):
        """Each is a kind and its text. They are taken by one window."""
        for kind, text in files:
            self.site.write(f"data/mailbox/{next(self._numbers):03}.{kind}", text)
        self.now += timedelta(minutes=1)
        profile = self.site.pipeline().project.profile("answers")
        return self.site.operate(windows.run, profile, None, now=self.now.isoformat())[0].id

    def do(self, operation, *arguments, **options):
        self.now += timedelta(minutes=1)
        return self.site.operate(operation, *arguments, now=self.now.isoformat(), **options)

    def rows(self, standing):
        return list(answers.payments(self.site.pipeline(), standing, Scope()))

    def books(self):
        """The ids of the payments, by their standing."""
        ids = {
            name: sorted(row["key"].partition("=")[2] for row in self.rows(name))
            for name in ("settled", "returned", "outstanding")
        }
        return {name: " ".join(own) for name, own in ids.items() if own}

    def unmatched(self, everything=False):
        return answers.unmatched(self.site.pipeline(), everything=everything)

    def kinds(self):
        """Of the open items, but for the one that every return raises."""
        return [kind for kind in self.site.kinds() if kind != "RETURNS"]


def payroll(*payments):
    """Each is an id and an amount, and perhaps a day of March and an account."""

    def line(name, amount, day=3, account=None):
        account = account or 100_000 + int(name[1:])
        return f"{name},Payee,011000015,{account},{amount},2026-03-{day:02}\n"

    return HEADER + "".join(line(*one) for one in payments)


def pay(site, *payments, day=2):
    """Through the window of that day of March."""
    offset = "-05:00" if day < 8 else "-04:00"
    site.tick(f"2026-03-{day:02}T08:20{offset}")
    site.drop(f"{day}.csv", payroll(*payments))
    site.tick(f"2026-03-{day:02}T17:00{offset}")


def bai2(*entries, day=3, interim=False):
    """Each entry is an amount, negative for a debit, and perhaps a reference and a type code."""

    def record(number, amount, reference="", code=None):
        cents = abs(int(Decimal(amount) * 100))
        code = code or (455 if amount[0] == "-" else 165)
        return cents, f"16,{code},{cents},0,B{day}x{number},{reference},/"

    made = [record(number, *one) for number, one in enumerate(entries)]
    total, size = sum(cents for cents, _ in made), len(made)
    lines = [
        f"01,BANK,US,2603{day:02},2300,{day},,,2/",
        f"02,US,BANK,1,2603{day:02},,USD,{3 if interim else 2}/",
        "03,55501,USD,,,,/",
        *(line for _, line in made),
        f"49,{total},{size + 2}/",
        f"98,{total},1,{size + 4}/",
        f"99,{total},1,{size + 6}/",
    ]
    return "bai2", "\n".join(lines) + "\n"


def ntry(
    amount,
    reference=None,
    *,
    day=3,
    bank=None,
    status="BOOK",
    code=None,
    more="",
    currency="USD",
    batch=None,
):
    refs = f"<Refs>{more}<EndToEndId>{reference}</EndToEndId></Refs>" if reference else ""
    why = f"<RtrInf><Rsn><Cd>{code}</Cd></Rsn></RtrInf>" if code else ""
    details = (
        f"<Btch><PmtInfId>{batch}</PmtInfId></Btch>" if batch else f"<TxDtls>{refs}{why}</TxDtls>"
    )
    text = (
        f'<Ntry><Amt Ccy="{currency}">{amount.lstrip("-")}</Amt>'
        f"<CdtDbtInd>{'DBIT' if amount[0] == '-' else 'CRDT'}</CdtDbtInd><Sts>{status}</Sts>"
        f"<BookgDt><Dt>2026-03-{day:02}</Dt></BookgDt>"
        f"<AcctSvcrRef>{bank or f'{reference}{amount}'}</AcctSvcrRef>"
        f"<NtryDtls>{details}</NtryDtls></Ntry>\n"
    )
    return Decimal(amount) if status == "BOOK" else 0, currency, text


def camt(number, *entries):
    """A camt.052, .053 or .054, of entries from `ntry`."""
    root, part = {52: ("AcctRpt", "Rpt"), 53: ("Stmt", "Stmt"), 54: ("DbtCdtNtfctn", "Ntfctn")}[
        number
    ]
    ends = (
        {"OPBD": 10**6, "CLBD": 10**6 + sum(amount for amount, *_ in entries)}
        if number == 53
        else {}
    )
    balances = "".join(
        f"<Bal><Tp><CdOrPrtry><Cd>{kind}</Cd></CdOrPrtry></Tp>"
        f'<Amt Ccy="{entries[0][1]}">{amount}</Amt>'
        "<CdtDbtInd>CRDT</CdtDbtInd></Bal>"
        for kind, amount in ends.items()
    )
    return "xml", (
        f'<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.0{number}.001.02"><BkToCstmr{root}>'
        f"<GrpHdr><MsgId>M{number}</MsgId></GrpHdr><{part}><Id>S{number}</Id>"
        f"<Acct><Id><IBAN>DE89370400440532013000</IBAN></Id></Acct>{balances}\n"
        f"{''.join(text for *_, text in entries)}</{part}></BkToCstmr{root}></Document>"
    )


def mt(number, *entries, day=3):
    """An MT940 or MT942. Each entry is an amount, a reference and its free text."""
    total = 10**6 + sum(Decimal(amount) for amount, *_ in entries)
    body = "".join(
        f":61:2603{day:02}{'D' if amount[0] == '-' else 'C'}{amount.lstrip('-').replace('.', ',')}"
        f"NTRF{reference}//B{n}\n:86:{text}\n"
        for n, (amount, reference, text) in enumerate(entries)
    )
    opening = (
        f":60F:C2603{day:02}USD1000000,00"
        if number == 940
        else f":34F:USD0,\n:13D:2603{day:02}1200+0000"
    )
    closing = f":62F:C2603{day:02}USD{str(total).replace('.', ',')}\n" if number == 940 else ""
    return "sta", f":20:S{number}\n:25:55501\n:28C:1/1\n{opening}\n{body}{closing}-\n"


def acknowledgement(name, status):
    return "txt", f"ACKNOWLEDGEMENT 17\nNAME {name}\nSTATUS {status}\n"
