"""The projects that schedules run: the sample's spec, under several profiles."""

from dataclasses import dataclass, replace

import yaml

from window_pipeline.project.load import load_project
from window_pipeline_tests.bank import SPECS
from window_pipeline_tests.harness import SAMPLE
from window_pipeline_tests.simulation.outside import ARCHIVE, INBOX, OUTBOXES

_DEDUPLICATION = {
    "none": {"strategy": "NONE"},
    "content": {"strategy": "FIELD_BASED", "fields": ["paymentId"]},
    "keys": {"strategy": "FIELD_BASED", "fields": ["paymentId"], "lookback": "P30D"},
}


@dataclass(frozen=True)
class Variant:
    deduplication: str
    """With `content`, only a file's hash tells that an earlier window had it."""
    delivery: str
    inbox: str
    """With `settles`, senders pause mid-upload. With `read-only`, files are left in place."""
    is_edited: bool = False
    is_renamed: bool = False
    key: str = "paymentId"
    says_former_key: bool = False
    """Whether a renamed key field has its `renamedFrom`."""
    holds: bool = False
    polls_often: bool = False
    reads_answers: bool = False
    is_guarded: bool = False
    """Its state is encrypted, and its files need two approvers."""

    @staticmethod
    def pick(random):
        delivery = random.choice(("close", "flush", "flush", "routes", "approval", "approval"))
        inbox = random.choice(["plain"] * 4 + ["settles", "read-only"])
        return Variant(random.choice(list(_DEDUPLICATION)), delivery, inbox)

    def changed(self, random):
        roll = random.random()
        if roll < 0.3:
            return replace(self, is_renamed=True)
        if roll < 0.65 and self.key == "paymentId":
            return self.with_another_key(random)
        return replace(self, is_edited=not self.is_edited)

    def with_another_key(self, random):
        return replace(self, key="reference", says_former_key=random.random() < 0.3)

    def mended(self):
        return replace(self, says_former_key=self.key != "paymentId")

    def named(self, name):
        return f"new-{name}" if self.is_renamed else name

    def identity(self, name):
        return {"id": self.named(name)} | ({"renamedFrom": name} if self.is_renamed else {})


class Projects:
    def __init__(self, root):
        self.root = root
        self._loaded = {}
        root.mkdir()

    def __getitem__(self, variant):
        if variant not in self._loaded:
            for folder, content in (
                ("profiles", _profiles),
                ("specs", _specs),
                ("integrations", _integrations),
            ):
                (self.root / folder).mkdir(exist_ok=True)
                (self.root / folder / "all.yaml").write_text(yaml.safe_dump(content(variant)))
            (self.root / "key").write_text("A" * 43 + "=")
            encryption = "encryption: {keyRef: 'file:key'}"
            (self.root / "settings.yaml").write_text(encryption if variant.is_guarded else "")
            self._loaded[variant] = load_project(self.root)
        return self._loaded[variant]


def _specs(variant):
    text = (SAMPLE / "specs" / "payments.yaml").read_text()
    payments = yaml.safe_load(text.replace("paymentId", variant.key))
    if variant.says_former_key:
        payments["fields"][0]["renamedFrom"] = "paymentId"
    fields = [{"name": variant.key}, {"name": "amount", "type": "AMOUNT", "scale": 2}]
    answers = [{"id": kind, **SPECS[kind]} for kind in _answers(variant)]
    return [payments, {"id": "confirmation", "format": "CSV", "fields": fields}, *answers]


def _answers(variant):
    """The extension of each kind of file that the bank sends."""
    return ("txt", "bai2", "ach") * variant.reads_answers


def _integrations(variant):
    inbox = {"inboundDirectory": INBOX, "minAgeSeconds": 5 if variant.inbox == "settles" else 0}
    inbox |= (
        {"leaveInPlace": True} if variant.inbox == "read-only" else {"archiveDirectory": ARCHIVE}
    )
    return [
        variant.identity("inbox") | {"type": "LOCAL", "filePattern": "*.csv", **inbox},
        *(variant.identity(o[1:]) | {"type": "LOCAL", "outboundDirectory": o} for o in OUTBOXES),
        *(
            {"id": one, "type": "LOCAL", "filePattern": f"*.{one}", **inbox}
            for one in _answers(variant)
        ),
    ]


def _profiles(variant):
    frequency = {"startCronExpression": "0 0 * * * *", "endCronExpression": "0 50 * * * *"}
    actions = [
        {
            "id": f"{condition.lower()}-{kind}",
            "condition": condition,
            "type": "FILE_TO_EVENTS",
            "executionOrder": order,
            "config": {"specId": kind, "integrationId": kind, "rejectReport": False},
        }
        for condition in ("RECURRING_WHILE_OPEN", "ON_CLOSING")
        for order, kind in enumerate(_answers(variant), 1)
    ]
    window = {"frequency": frequency | {"recurringInterval": "PT25M"}}
    answers = {"id": "answers", "window": window, "actions": actions}
    return [_profile(variant), answers] if actions else _profile(variant)


def _profile(variant):
    take = "FILE_TO_EVENTS", {"integrationId": variant.named("inbox"), "rejectReport": False}
    to_bank = {"integrationId": variant.named("bank"), "batchSize": 3 if variant.is_edited else 4}
    send = (
        "EVENTS_TO_FILE",
        to_bank
        | (
            {"approval": {"approvers": 2} if variant.is_guarded else True}
            if variant.delivery == "approval"
            else {}
        ),
    )
    if variant.delivery == "routes":
        routes = [
            {"integrationId": variant.named("bank"), "filter": "amount < 50"},
            {"integrationId": variant.named("other"), "filter": "amount >= 50"},
        ]
        send = "TRANSFORM_AND_ROUTE", {"routes": routes}
    if variant.holds:
        send = send[0], send[1] | {"holdUntil": {"field": "effectiveDate"}}
    confirm = "EVENTS_TO_FILE", {"integrationId": variant.named("client"), "specId": "confirmation"}
    deduplication = _DEDUPLICATION[variant.deduplication]
    chains = {
        "RECURRING_WHILE_OPEN": [take],
        "ON_MANUAL_TRIGGER": [take, send],
        "ON_THRESHOLD_REACHED": [send] * (variant.delivery == "flush"),
        "ON_CLOSING": [take, send, confirm] if variant.delivery == "approval" else [take, send],
    }
    opens, closes = (10, 55) if variant.is_edited else (0, 50)
    return variant.identity("payroll") | {
        "name": "Payroll",
        "window": {
            "frequency": {
                "startCronExpression": f"0 {opens} * * * *",
                "endCronExpression": f"0 {closes} * * * *",
                "recurringInterval": "PT1M" if variant.polls_often else "PT25M",
            },
            "deduplication": deduplication
            | ({"fields": [variant.key]} if "fields" in deduplication else {}),
            "thresholds": [{"eventCountThreshold": 2}] * (variant.delivery == "flush"),
        },
        "actions": [
            {
                "id": f"{condition.lower()}-{order}" + "-edited" * variant.is_edited,
                "condition": condition,
                "type": kind,
                "executionOrder": order,
                "config": {"specId": "payments", **config},
            }
            for condition, chain in chains.items()
            for order, (kind, config) in enumerate(chain, 1)
        ],
    }
