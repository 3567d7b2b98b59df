"""The specs of `formats.yaml`, and a file of payments in each of their formats."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

import pyarrow as pa
import yaml
from gen_payments import FIRST, LAST, routing_number

from window_pipeline.config.spec import FileSpec
from window_pipeline.engines.embedded import Engine
from window_pipeline.records.contract import POSITION, RenderRequest
from window_pipeline.records.write.render import render

CASES = yaml.safe_load(Path(__file__).with_name("formats.yaml").read_text())
_NOW = datetime(2026, 3, 2, 17, tzinfo=UTC)
_PAYMENT = pa.schema(
    {
        **dict.fromkeys(("id", "name", "routing", "account"), pa.string()),
        "amount": pa.decimal128(18, 2),
        "day": pa.date32(),
        POSITION: pa.int64(),
    }
)


def spec_of(name: str) -> FileSpec:
    return FileSpec.model_validate({"id": name, **CASES[name]["spec"]})


def _payments(rows: int) -> Iterator[dict[str, Any]]:
    rng = Random(1)
    routings = [routing_number(rng, valid=True) for _ in range(1000)]
    for n in range(rows):
        yield {
            "id": f"P{n:010d}",
            "name": f"{rng.choice(FIRST)} {rng.choice(LAST)}",
            "routing": rng.choice(routings),
            "account": str(rng.randrange(10**7, 10**12)),
            "amount": Decimal(rng.randint(1, 999_999)).scaleb(-2),
            "day": date(2026, 3, 3) + timedelta(days=n % 365),
            POSITION: n,
        }


def write_sample(name: str, rows: int, path: Path) -> None:
    payments = _payments(rows)
    if text := CASES[name].get("text"):
        with path.open("w", encoding="utf-8", newline="") as file:
            file.write(text["head"])
            total = 0
            for payment in payments:
                total += (cents := int(payment["amount"] * 100))
                file.write(text["record"].format(**payment, cents=cents))
            file.write(text["tail"].format(cents=total, rows_and=range(rows, rows + 10)))
        return
    parts = iter(lambda: list(islice(payments, 50_000)), [])
    batches = (pa.RecordBatch.from_pylist(part, _PAYMENT) for part in parts)
    events = pa.RecordBatchReader.from_batches(_PAYMENT, batches)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        folder = Path(scratch)
        request = RenderRequest(folder, rows, _NOW, _NOW.date(), lambda *_: 0, ("amount",))
        (written,) = render(spec_of(name), events, request, Engine(folder)).files
        written.path.rename(path)
