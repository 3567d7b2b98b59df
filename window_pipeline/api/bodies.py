"""What requests and replies hold."""

from __future__ import annotations

from collections.abc import Collection
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from window_pipeline.channels.streams import read_json
from window_pipeline.errors import UsageError
from window_pipeline.records.formats.headers import folded
from window_pipeline.records.limits import EVENTS_IN_A_POST

MAX_DEPTH = 32

Text = Annotated[str, Field(max_length=1000)]
Line = Annotated[int, Field(ge=1, le=10**12)]


class _Request(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", strict=True)


class _Reply(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow")


class Operation(_Request):
    reason: Text | None = None
    who: Text | None = Field(None, description="On whose behalf. It is recorded, not verified.")


class Reprocess(Operation):
    latest_config: bool = False
    files: list[Text] = []
    override: list[Text] = []
    resend: bool = False


class Cancel(Operation):
    records: Text | None = Field(None, description="FIELD=VALUE, such as paymentId=P17.")
    file: Text | None = Field(None, description="Or else the name of an inbound file.")
    all: bool = Field(False, description="Every record that fits, if several do.")
    originator: Text | None = None


class Confirm(Operation):
    settled: bool = Field(default=False, description="Its outstanding payments are paid, too.")
    lines: list[Line] = Field([], description="With `settled`: only these payments or batches.")


class Reject(Operation):
    force: bool = Field(default=False, description="Even if the bank has booked or returned some.")


class Match(Operation):
    delivery: Text | None = Field(
        description="The file with its payments, or null if it is not ours."
    )
    lines: list[Line] = Field([], description="Of payments or batch headers. With none, the file.")
    force: bool = Field(False, description="Even if the amounts differ.")


class Reverse(Operation):
    records: Text | None = Field(None, description="FIELD=VALUE, such as paymentId=P17.")
    delivery: Text | None = Field(None, description="The payments of this file.")
    all: bool = Field(False, description="Every payment that fits, if several do.")
    originator: Text | None = None


class Maintain(Operation):
    data_objects: list[Text] = Field([], description="Their ids. With none, all.")


class Adoption(Operation):
    skip_files: int = Field(
        default=10, ge=0, le=35, description="The most files sent to one receiver since the copy."
    )
    force: bool = Field(default=False, description="Even if it looks like the original.")


class Decision(Operation):
    sha256: Text | list[Text] | None = Field(
        None, description="What was shown for each file. If what waits differs, nothing is done."
    )

    @property
    def digests(self) -> list[str]:
        return [self.sha256] if isinstance(self.sha256, str) else self.sha256 or []


class Problem(_Reply):
    detail: str


class Cancelled(_Reply):
    cancelled: int
    too_late: int
    """Those that were sent already, beside others that were cancelled."""
    messages: list[str]


class Messages(_Reply):
    messages: list[str]


class Reversed(Messages):
    reversals: list[str]


class Listed(_Reply):
    items: list[dict[str, Any]]
    has_more: bool = False


class Review(_Reply):
    delivery_id: str
    sha256: str
    counts: dict[str, int] | None


class Maintained(_Reply):
    messages: list[str]
    failed: list[str]


class Counts(_Reply):
    received: int
    accepted: int
    rejected: int
    duplicates: int


class Delivery(_Reply):
    id: str
    integration_id: str
    name: str
    records: int
    sha256: str
    state: str
    approval: str | None


class ActionResult(_Reply):
    action_id: str
    condition: str
    type: str
    status: str
    started_at: str | None
    completed_at: str | None
    records_processed: int
    error: str | None
    retry_count: int


class Window(_Reply):
    id: str
    profile_id: str
    state: str
    opens_at: str
    closes_at: str
    counts: Counts
    deliveries: list[Delivery]
    action_results: list[ActionResult]
    problems: list[str]


class AttentionItem(_Reply):
    id: str
    kind: str
    profile_id: str | None
    window_id: str | None
    message: str


class Attention(_Reply):
    attention: list[AttentionItem]


class Windows(Attention):
    windows: list[Window]


class Rejected(_Reply):
    index: int
    field: str | None
    reason: str


class Duplicate(_Reply):
    index: int
    conflict: bool


class Receipt(_Reply):
    window_id: str
    counts: Counts
    rejected: list[Rejected]
    duplicates: list[Duplicate]


EVENTS_SCHEMA = {
    "anyOf": [
        {"type": "array", "items": {"type": "object"}, "minItems": 1, "maxItems": EVENTS_IN_A_POST},
        {"type": "object", "description": 'One event, or {"events": [...]}.'},
    ]
}


def read_events(body: bytes, keys: Collection[str] = ()) -> list[dict[str, Any]]:
    """`keys` are those that an event's fields may stand under."""
    try:
        value = read_json(body)
    except ValueError as error:
        raise UsageError(f"The body {error}.") from None
    if isinstance(value, dict):
        value = value["events"] if list(value) == ["events"] else [_one_event(value, keys)]
    if isinstance(value, list) and len(value) > EVENTS_IN_A_POST:
        raise UsageError(f"A request may hold {EVENTS_IN_A_POST:,} events. Split it.")
    if not (isinstance(value, list) and value and all(isinstance(item, dict) for item in value)):
        raise UsageError("Send one event, or a list of them, each a JSON object.")
    level: list[Any] = value
    for _ in range(MAX_DEPTH):
        holders = (item.values() if isinstance(item, dict) else item for item in level)
        level = [inner for held in holders for inner in held if isinstance(inner, dict | list)]
    if level:
        raise UsageError(f"An event is nested more than {MAX_DEPTH} levels deep.")
    return value


def _one_event(body: dict[str, Any], keys: Collection[str]) -> dict[str, Any]:
    """Refuses an envelope. Its other keys may be meant for its events, so it is not just opened."""
    known = set(map(folded, keys))

    def fields_in(item: object) -> int:
        return sum(folded(key[:200]) in known for key in item) if isinstance(item, dict) else 0

    own = fields_in(body)
    for key, value in body.items():
        if isinstance(value, list) and value and folded(key[:200]) not in known:
            inner = fields_in(value[0])
            if inner > own or (inner == own and key == "events"):
                raise UsageError(
                    f"No event was taken: they seem to be in the list {key[:40]!r}. "
                    'Send only that list, or {"events": [...]} with no other key.'
                )
    return body
