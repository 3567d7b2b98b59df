"""The data object PAYMENTS: what was delivered, and what became of it at the bank."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NoReturn

import pyarrow as pa
from sqlalchemy import Connection

from window_pipeline.actions.answers.payment_rows import PAYMENT, Scope, payment_rows
from window_pipeline.actions.answers.sent_files import SentFiles
from window_pipeline.config.data.data_objects import Payments, PaymentsShown
from window_pipeline.config.project import Kind, Project
from window_pipeline.engines.frames import Source
from window_pipeline.ledger.acknowledgements import ACCEPTED, of_file
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.settlements import SETTLEMENTS, STANDINGS
from window_pipeline.runtime.identity.reading import pipeline_to_read
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.tables.base import Load, PartitionValues, Rows, Selection

_TEXT, _MONEY = pa.string(), pa.decimal128(38, 3)
DELIVERY = pa.schema(
    {
        **dict.fromkeys(
            ("profileId", "windowId", "deliveryId", "integrationId", "file", "sha256", "state"),
            _TEXT,
        ),
        "deliveredAt": pa.timestamp("us", "UTC"),
        "isAcknowledged": pa.bool_(),
        "records": pa.int64(),
        **dict.fromkeys(("credits", "debits"), _MONEY),
        **dict.fromkeys(STANDINGS, pa.int64()),
    }
)


class PaymentsTable(Rows):
    settings: Payments

    def __init__(self, settings: Payments, project: Project) -> None:
        self.settings, self._project = settings, project

    @property
    def location(self) -> str:
        return f"the ledger's {self.settings.show.lower()}"

    def probe(self) -> str:
        return "it is read from the ledger"

    def partitions(self) -> list[PartitionValues]:
        return []

    def source(self, selection: Selection) -> Source:
        """All is read at once, as of one moment. An executor cannot reach the ledger."""
        is_of_files = self.settings.show is PaymentsShown.DELIVERIES
        batches: list[pa.RecordBatch] = []
        if pipeline := pipeline_to_read(self._project):
            scope = self._scope(pipeline)
            with pipeline.ledger.read() as db:
                if is_of_files:
                    batches = [
                        pa.RecordBatch.from_pylist(list(_deliveries(db, pipeline, scope)), DELIVERY)
                    ]
                else:
                    tables = payment_rows(db, pipeline, self.settings.show.lower(), scope)
                    batches = [batch for table in tables for batch in table.to_batches()]
        return Source(DELIVERY if is_of_files else PAYMENT, [batches.copy])

    def _scope(self, pipeline: Pipeline) -> Scope:
        """A client's profile sees no other client's payments."""
        settings, profiles = self.settings, self._project.profiles.values()
        owner = next(one for one in profiles if any(o.id == settings.id for o in one.data_objects))
        key = pipeline.ids.key(Kind.PROFILE, settings.profile_id) if settings.profile_id else None
        return Scope(key, client_id=owner.client_id)

    def write(self, rows: pa.RecordBatchReader, load: Load) -> NoReturn:
        raise TypeError("PAYMENTS is only read")

    def committed(self, load_id: str) -> None:
        return None

    def exists(self) -> bool:
        return True


def _deliveries(db: Connection, pipeline: Pipeline, scope: Scope) -> Iterator[dict[str, Any]]:
    """Whatever their format and state, but for archives."""
    files = SentFiles(db, pipeline, scope.client_id)
    for file in filter(None, map(files.any_file, DELIVERIES.all(db))):
        if scope.profile_key not in (None, file.window.profile_key):
            continue
        delivery, known = file.delivery, SETTLEMENTS.last(db, id=file.delivery.id)
        yield {
            "profileId": pipeline.ids.shown(Kind.PROFILE, file.window.profile_key),
            "windowId": delivery.window_id,
            "deliveryId": delivery.id,
            "integrationId": pipeline.ids.shown(Kind.INTEGRATION, delivery.integration_key),
            "file": delivery.name,
            "sha256": delivery.blob.sha256,
            "state": delivery.state.value,
            "deliveredAt": delivery.delivered_at,
            "isAcknowledged": any(one.word == ACCEPTED for one in of_file(db, delivery)),
            "records": delivery.records,
            **({} if file.hides_amounts else delivery.written),
            **{name: known.count(name) for name in STANDINGS if known and known.figures},
        }
