"""Column types that read back exactly as they were written, on every database."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from sqlalchemy import JSON, DateTime, Dialect, TypeDecorator

from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.firing_models import Cause, Details

Amounts = Mapping[str, Decimal]


class Instant(TypeDecorator[datetime]):
    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class AmountsByField(TypeDecorator[Amounts]):
    impl = JSON
    cache_ok = True

    def process_bind_param(self, value: Amounts | None, dialect: Dialect) -> dict[str, str]:
        return {name: f"{amount:f}" for name, amount in (value or {}).items()}

    def process_result_value(self, value: Any, dialect: Dialect) -> Amounts:
        return {name: Decimal(text) for name, text in (value or {}).items()}


class BlobReference(TypeDecorator[Blob]):
    impl = JSON(none_as_null=True)
    cache_ok = True

    def process_bind_param(self, value: Blob | None, dialect: Dialect) -> dict[str, Any] | None:
        if value is None:
            return None
        # Its content has a column of its own.
        return {k: v for k, v in vars(value).items() if v is not None and k != "content"}

    def process_result_value(self, value: Any, dialect: Dialect) -> Blob | None:
        return Blob(**value) if value else None


class CauseJson(TypeDecorator[Cause]):
    impl = JSON
    cache_ok = True

    def process_bind_param(self, value: Cause | None, dialect: Dialect) -> dict[str, Any]:
        return value.to_json() if value else {}

    def process_result_value(self, value: Any, dialect: Dialect) -> Cause:
        return Cause.from_json(value)


class DetailsJson(TypeDecorator[Details]):
    impl = JSON
    cache_ok = True

    def process_bind_param(self, value: Details | None, dialect: Dialect) -> dict[str, Any]:
        return value.to_json() if value else {}

    def process_result_value(self, value: Any, dialect: Dialect) -> Details:
        return Details.from_json(value)
