"""Specs, files and events for the tests of reading and rendering."""

import tempfile
from collections import Counter
from datetime import date, datetime
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

import pyarrow as pa

from window_pipeline.config.spec import FileSpec
from window_pipeline.engines.embedded import Engine
from window_pipeline.records import segments
from window_pipeline.records.contract import ERROR, ERROR_FIELD, LINE, POSITION, RenderRequest
from window_pipeline.records.read.parse import parse_file
from window_pipeline.records.write.render import render

NOW = datetime(2026, 3, 2, 17, 0, tzinfo=ZoneInfo("America/New_York"))
PAYMENT_FIELDS = [
    {"name": "id", "columnName": "payment_id"},
    {"name": "name"},
    {"name": "account", "type": "ACCOUNT_NUMBER", "sensitive": True},
    {"name": "amount", "type": "AMOUNT"},
    {"name": "day", "type": "DATE"},
]
BANK = {
    "immediateDestination": "011000015",
    "immediateOrigin": "1234567890",
    "originatingDfi": "01100001",
    "companyName": "ACME CORP",
    "companyId": "1234567890",
    "entryDescription": "PAYROLL",
}


@cache
def engine():
    return Engine(Path(tempfile.gettempdir()))


def spec_of(fields=PAYMENT_FIELDS, **keys):
    return FileSpec.model_validate({"id": "test", "format": "CSV", "fields": fields, **keys})


def parse(spec, content):
    """The parsed file, and its records as one table."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "file")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        parsed = parse_file(spec, path, engine())
        table = pa.Table.from_batches(list(parsed), parsed.schema)
    table.validate(full=True)
    return parsed, table


def read(spec, content):
    return parse(spec, content)[1].to_pylist()


def accepted(records):
    return [
        {name: value for name, value in record.items() if not name.startswith("_")}
        for record in records
        if record[ERROR] is None
    ]


def rejected(records):
    return {r[LINE]: (r[ERROR_FIELD], r[ERROR]) for r in records if r[ERROR] is not None}


def column(cells, field, **keys):
    """Read `cells` as one field. A rejected cell gives its reason, after an exclamation mark."""
    spec = spec_of([{"name": "n"}, {"name": "v", **field}], **keys)
    quoted = ('"' + cell.replace('"', '""') + '"' for cell in cells)
    records = read(spec, "n,v\n" + "".join(f"x,{cell}\n" for cell in quoted))
    return [f"!{record[ERROR]}" if record[ERROR] else record["v"] for record in records]


class Outbox:
    """Renders into new folders, with counters that last as the ledger's do."""

    def __init__(self, root):
        self.root = root
        self.counters = Counter()

    def take(self, counter, count):
        self.counters[counter] += count
        return self.counters[counter] - count

    def request(self, **changes):
        usual = {"batch_size": 1000, "now": NOW, "closing_day": date(2026, 3, 2)}
        folder = Path(tempfile.mkdtemp(dir=self.root))
        return RenderRequest(folder=folder, take=self.take, **usual | changes)

    def render(self, spec, events, chunk=7, **changes):
        table = events if isinstance(events, pa.Table) else pa.Table.from_pylist(events)
        table = table.select([name for name in table.column_names if not name.startswith("_")])
        table = table.append_column(POSITION, pa.arange(0, len(table)))
        amounts = tuple(name for name in table.column_names if name == "amount")
        request = self.request(amount_fields=amounts, **changes)
        return render(spec, table.to_reader(chunk), request, engine())


def withheld(rendering):
    rows = stored_rows(rendering.withheld_list) if rendering.withheld_list else []
    return {row[POSITION]: (row[ERROR_FIELD], row[ERROR]) for row in rows}


def manifest(file):
    return stored_rows(file.manifest)


def stored_rows(path):
    return [row for batch in segments.read(path) for row in batch.to_pylist()]
