"""The chains that no profile lists: sending files again, and asking for approval."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import Any

from window_pipeline.config.action import Action, ActionSettings, Condition
from window_pipeline.runtime.action_registry import ACTION_TYPES

RESEND = "window_pipeline.actions.deliver.resend:Resend"
"""It is not in the registry, since a profile may not use it."""


def resend_chain() -> tuple[Action, ...]:
    return (_action("resend", "RESEND", resolve_name(RESEND)(), 1),)


def notice_chain(notices: Sequence[Mapping[str, Any]]) -> tuple[Action, ...]:
    """One step for each NOTIFY `config` in `notices`."""
    notify = ACTION_TYPES["NOTIFY"]
    return tuple(
        _action(f"ask-for-approval-{number}", "NOTIFY", notify.model_validate(notice), number)
        for number, notice in enumerate(notices, 1)
    )


def _action(action_id: str, type_name: str, config: ActionSettings, order: int) -> Action:
    return Action.model_construct(
        id=action_id,
        condition=Condition.ON_MANUAL_TRIGGER,
        type=type_name,
        config=config,
        execution_order=order,
    )
