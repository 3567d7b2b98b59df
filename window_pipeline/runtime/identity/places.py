"""Remembers where each integration sent to and took from, and tells a person when that changes."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from sqlalchemy import Connection

from window_pipeline.channels.base import Channel
from window_pipeline.channels.files import FileIntegration
from window_pipeline.channels.files.local import Local
from window_pipeline.channels.streams import RecordSink
from window_pipeline.config.integration import Integration
from window_pipeline.config.project import Kind, Project
from window_pipeline.ledger import facts
from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.ledger.deliveries import DELIVERIES, Delivery
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.runtime.attention.raising import raise_items
from window_pipeline.runtime.step import Step


def record_destination(step: Step, channel: Channel, delivery: Delivery) -> Delivery:
    """Call it before sending. One that is not PENDING keeps the place of its last try."""
    if delivery.state is not DeliveryState.PENDING:
        return delivery
    target = step.pipeline.integration(delivery.integration_key)
    if isinstance(target, FileIntegration):
        place = _folder(step.pipeline.project, target, target.outbox)
    elif isinstance(channel, RecordSink):
        place = f"{_server_of(target)} {channel.location()}".strip()
    else:
        return delivery
    with step.write() as db:
        if DELIVERIES.last(db, id=delivery.id) != delivery:
            return delivery
        if before := _move_to(db, step, target, f"to {delivery.integration_key}", place):
            message = (
                f"Delivery {delivery.id} goes to {place}, but {target.id} last sent to {before}. "
                "If that is meant, dismiss this. If not, the receiver lacks the records: correct "
                f"the integration, then: window-pipeline reprocess {delivery.window_id} --resend"
            )
            _raise(db, step, f"{delivery.id} {before} {place}", message)
        return DELIVERIES.set(db, delivery.id, place=place)


def record_inbox(step: Step, source: FileIntegration) -> None:
    """Call it at each poll: a wrong inbox that stays empty leaves people unpaid too."""
    pipeline = step.pipeline
    name = f"from {pipeline.ids.key(Kind.INTEGRATION, source.id)}"
    place = _folder(pipeline.project, source, source.inbox)
    with pipeline.ledger.read() as db:
        if facts.get(db, facts.PLACE + name) == place:
            return
    with step.write() as db:
        if before := _move_to(db, step, source, name, place):
            message = (
                f"The inbox {source.id} is now {place}, but was {before}, where no file is taken "
                "any more. If that is meant, dismiss this. If not, correct the integration, and "
                f"check what was taken: window-pipeline status {step.window.id}"
            )
            _raise(db, step, f"{name} {before} {place}", message)


def _move_to(db: Connection, step: Step, which: Integration, name: str, place: str) -> str | None:
    """Remember the place. Return the one before, if that was another."""
    before: str | None = facts.get(db, facts.PLACE + name)
    if before == place:
        return None
    facts.write(db, facts.PLACE + name, place)
    root = step.pipeline.project.root
    # One folder may have been written as relative, and then in full.
    if (
        before
        and isinstance(which, Local)
        and (root / before).resolve() == (root / place).resolve()
    ):
        return None
    return before


def _raise(db: Connection, step: Step, subject: str, message: str) -> None:
    window = step.window
    item = Item(AttentionKind.DESTINATION_CHANGED, window.profile_key, window.id, subject, message)
    raise_items(db, step.pipeline, [item], step.clock.now())


def _folder(project: Project, integration: FileIntegration, folder: str) -> str:
    # A relative folder moves together with a local state, but not with a shared one.
    is_relative = isinstance(integration, Local) and not Path(folder).expanduser().is_absolute()
    if is_relative and project.settings.state is None:
        return os.path.normpath(folder)
    as_inbox = integration.model_copy(update={integration.inbound_key: folder})
    return as_inbox.inbox_location(project.root).strip().removesuffix("/") or "/"


def _server_of(integration: Integration) -> str:
    """Its host, and its database if it has one. Any other part of a URL may be a secret."""
    if brokers := getattr(integration, "bootstrap_servers", None):
        return ",".join(sorted(broker.strip() for broker in brokers.split(",")))
    database = getattr(integration, "url", None) or getattr(integration, "jdbc_url", None)
    url = database or getattr(integration, "base_url", None) or ""
    with suppress(ValueError):
        parts = urlsplit(url.removeprefix("jdbc:").partition(";")[0])
        # A password that is not escaped may have ended the host early.
        if url.count("@") == parts.netloc.count("@"):
            return parts.netloc.rpartition("@")[2] + (parts.path if database else "")
    return ""
