"""Places that hold single records: topics, tables and HTTP feeds.

Start at `RecordSource` and `RecordSink`, the contracts, below. `kafka_client.py`,
`database_client.py` and `rest_records.py` implement them.
"""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, ClassVar

from window_pipeline.channels.base import Channel, IntegrationType
from window_pipeline.config.base import Finding

Json = Any


@dataclass(frozen=True, repr=False)
class Unreadable:
    """Something that stands where a record should. It is rejected, and kept."""

    reason: str
    text: str


@dataclass(frozen=True, repr=False)
class Batch:
    items: Sequence[Mapping[str, Any] | Unreadable]
    position: Json
    """Where to go on from. It is stored in one transaction with the records."""
    receipt: Json = None
    """What `acknowledge` needs, if the source must be told."""


class RecordSource(Channel):
    @abstractmethod
    def batches(self, position: Json) -> Iterator[Batch]:
        """Yield what waits after `position`, which is None at first."""

    def acknowledge(self, receipt: Json, rejected: Mapping[int, str]) -> None:
        """The batch is stored, and these items were rejected. After a crash it comes again."""
        return


@dataclass(frozen=True, repr=False)
class Record:
    event_id: str
    text: bytes
    """One JSON object."""

    def values(self) -> dict[str, Any]:
        return dict(json.loads(self.text, parse_float=Decimal))


@dataclass(frozen=True, repr=False)
class Shipment:
    ticket: str
    """What `ticket()` gave. Every try of one delivery has the same."""
    records: Sequence[Record]
    window_id: str
    confirmed: int
    """How many records earlier tries are known to have delivered."""
    confirm: Callable[[int], None]
    fill: Callable[[str, Sequence[Record]], bytes]
    """Fills a JSON template with these records."""


class RecordSink(Channel):
    @property
    def knows_repeats(self) -> bool:
        """Whether a second try with the same ticket is harmless. If not, none is made."""
        return True

    @abstractmethod
    def ticket(self) -> str:
        """Text that will identify one delivery at the destination. This sends nothing."""

    @abstractmethod
    def ship(self, shipment: Shipment) -> None:
        """Deliver what no try with this ticket has. Raise InDoubtError if that cannot be known."""

    @abstractmethod
    def location(self) -> str:
        """The topic, table or path, without credentials."""


class RecordIntegration(IntegrationType):
    is_consumed: ClassVar[bool] = False
    """Whether what one profile takes is gone for the others."""

    def check_written(self, names: Sequence[str]) -> Iterable[Finding]:
        """Faults that show once it is known which fields its records will have."""
        return ()

    @property
    def body_template(self) -> str | None:
        return None


def read_json(text: bytes) -> Json:
    """Numbers stay the text that was sent. ValueError quotes none of it."""

    def no_key_twice(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            raise ValueError("has an object with the same key twice")
        return members

    try:
        return json.loads(
            text, parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=no_key_twice
        )
    except json.JSONDecodeError as error:
        raise ValueError(f"is not JSON ({error.msg} at line {error.lineno})") from None
    except (UnicodeDecodeError, RecursionError):
        raise ValueError("is not UTF-8 JSON of a sensible depth") from None


def as_item(value: Json) -> Mapping[str, Any] | Unreadable:
    return (
        value if isinstance(value, dict) else Unreadable("is not a JSON object", json.dumps(value))
    )
