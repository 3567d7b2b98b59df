"""All that a plug-in imports. docs/extending.md explains it.

Each name is loaded on first use: `validate` imports every plug-in, and must not wait for Arrow.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from window_pipeline.actions.deliver.outputs import spec_output
    from window_pipeline.actions.deliver.prepare import deliver
    from window_pipeline.channels.base import Channel, IntegrationType
    from window_pipeline.channels.calls import Call, CallableIntegration, Callee
    from window_pipeline.channels.files import (
        FileChannel,
        FileIntegration,
        InboxFile,
        NameTakenError,
        PostProcessing,
    )
    from window_pipeline.channels.messages import Message, MessageIntegration, Messenger
    from window_pipeline.channels.streams import (
        Batch,
        RecordIntegration,
        RecordSink,
        RecordSource,
        Shipment,
        Unreadable,
    )
    from window_pipeline.config.action import Link
    from window_pipeline.config.base import Finding
    from window_pipeline.errors import FileRefusedError, InDoubtError, PipelineError, TransientError
    from window_pipeline.records.formats.base import CounterKind, Format, TextBatch
    from window_pipeline.records.formats.text_file import TEXT, TextFile
    from window_pipeline.runtime.action_type import ActionType, Outcome
    from window_pipeline.runtime.balance import balance_of
    from window_pipeline.runtime.plan import event_fields
    from window_pipeline.runtime.step import Step

__all__ = [
    "TEXT",
    "ActionType",
    "Batch",
    "Call",
    "CallableIntegration",
    "Callee",
    "Channel",
    "CounterKind",
    "FileChannel",
    "FileIntegration",
    "FileRefusedError",
    "Finding",
    "Format",
    "InDoubtError",
    "InboxFile",
    "IntegrationType",
    "Link",
    "Message",
    "MessageIntegration",
    "Messenger",
    "NameTakenError",
    "Outcome",
    "PipelineError",
    "PostProcessing",
    "RecordIntegration",
    "RecordSink",
    "RecordSource",
    "Shipment",
    "Step",
    "TextBatch",
    "TextFile",
    "TransientError",
    "Unreadable",
    "balance_of",
    "deliver",
    "event_fields",
    "spec_output",
]

_NAMES_BY_MODULE = {
    "actions.deliver.outputs": ("spec_output",),
    "actions.deliver.prepare": ("deliver",),
    "channels.base": ("Channel", "IntegrationType"),
    "channels.calls": ("Call", "CallableIntegration", "Callee"),
    "channels.files": (
        "FileChannel",
        "FileIntegration",
        "InboxFile",
        "NameTakenError",
        "PostProcessing",
    ),
    "channels.messages": ("Message", "MessageIntegration", "Messenger"),
    "channels.streams": (
        "Batch",
        "RecordIntegration",
        "RecordSink",
        "RecordSource",
        "Shipment",
        "Unreadable",
    ),
    "config.action": ("Link",),
    "config.base": ("Finding",),
    "errors": ("FileRefusedError", "InDoubtError", "PipelineError", "TransientError"),
    "records.formats.base": ("CounterKind", "Format", "TextBatch"),
    "records.formats.text_file": ("TEXT", "TextFile"),
    "runtime.action_type": ("ActionType", "Outcome"),
    "runtime.balance": ("balance_of",),
    "runtime.plan": ("event_fields",),
    "runtime.step": ("Step",),
}


def __getattr__(name: str) -> object:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"window_pipeline.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
