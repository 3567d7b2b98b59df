"""What requests and replies hold."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from window_pipeline.channels.streams import read_json
from window_pipeline.errors import UsageError

MAX_DEPTH = 32

Text = Annotated[str, Field(max_length=1000)]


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
        {"type": "array", "items": {"type": "object"}, "minItems": 1},
        {"type": "object", "description": 'One event, or {"events": [...]}.'},
    ]
}


def read_events(body: bytes) -> list[dict[str, Any]]:
    try:
        value = read_json(body)
    except ValueError as error:
        raise UsageError(f"The body {error}.") from None
    if isinstance(value, dict):
        value = value["events"] if list(value) == ["events"] else [value]
    if not (isinstance(value, list) and value and all(isinstance(item, dict) for item in value)):
        raise UsageError("Send one event, or a list of them, each a JSON object.")
    level: list[Any] = value
    for _ in range(MAX_DEPTH):
        holders = (item.values() if isinstance(item, dict) else item for item in level)
        level = [inner for held in holders for inner in held if isinstance(inner, dict | list)]
    if level:
        raise UsageError(f"An event is nested more than {MAX_DEPTH} levels deep.")
    return value
