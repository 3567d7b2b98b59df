"""What a person asks to have cancelled, and what they are told came of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from window_pipeline.ledger.deliveries import Delivery
from window_pipeline.ledger.inputs import Input
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.runtime.balance import Tally


@dataclass(frozen=True)
class Cancellation:
    details: Mapping[str, object]
    """For the record of the operation."""
    file: Input | None = None


def described(details: Mapping[str, object]) -> str:
    whose = f" of {details['originator']}" if details.get("originator") else ""
    return f"{details.get('records') or details['file']}{whose}"


def subject_of(profile_key: str, details: Mapping[str, object]) -> str:
    """Of the item for a cancellation that a restore has forgotten."""
    return f"{profile_key} {described(details)}"


@dataclass
class Outcome:
    cancelled: dict[str, Tally] = field(default_factory=dict)
    """By window."""
    cancelled_before: int = 0
    barred: int = 0
    """Of those, the ones that only their file's cancellation covered."""
    sent: list[tuple[Delivery, int]] = field(default_factory=list)
    """The files that hold records which it is too late for, and how many."""
    copied: list[Delivery] = field(default_factory=list)
    """Confirmations and reports that have left with records which are now cancelled."""
    remade: list[tuple[Delivery, list[Delivery]]] = field(default_factory=list)
    resumed: list[WindowRow] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)

    def done(self) -> Iterator[str]:
        for window_id, tally in self.cancelled.items():
            yield f"Cancelled in {window_id}, and never sent from there: {tally}."
        if self.cancelled_before:
            yield f"Cancelled before: {self.cancelled_before:,}."
        if self.barred:
            yield "Unchanged, it now stays cancelled in a replacement of its file too."
        for old, new in self.remade:
            names = ", ".join(f"{one.name} ({one.id})" for one in new)
            yield f"{old.name} is withdrawn. " + (
                f"The rest is now in {names}." if new else "It had no other record."
            )
        for file in self.copied:
            yield f"{file.name} ({file.id}), which pays nobody, has left with them already."
        yield from dict.fromkeys(self.cautions)

    def too_late(self) -> Iterator[str]:
        for file, count in self.sent:
            is_sent = file.state is DeliveryState.DELIVERED
            state = "was sent" if is_sent else "may have been sent"
            remedy = (
                " If they do not have it: `pause`, `resolve --resend`, cancel again, and `resume`."
                if file.state is DeliveryState.IN_DOUBT
                else ""
            )
            yield (
                f"Too late for {count:,}: {file.name} ({file.id}) {state}. Ask the receiver to "
                f"stop it.{remedy}"
            )
