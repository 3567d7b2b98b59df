"""Feed one of our parsers with atheris. Anything but records or a clear refusal is a find.

    python benchmarks/fuzz.py csv
    python benchmarks/fuzz.py partner --spec specs/partner.yaml --seed samples/partner.txt

A target is `expressions`, a name in formats.yaml, or any name with --spec. With --table, it is
read as a data object's file. With --part, an input takes the place of one file in the sample's zip,
since a changed zip fails its checksum:

    python benchmarks/fuzz.py xlsx --part xl/worksheets/sheet1.xml

The corpus and the finds stay in --work; pass a find as --replay to see its traceback again.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

import atheris
import yaml

_EXPRESSIONS = (
    "amount > 100.5 and not paid or name == 'O''Neil'",
    "name?.trim().toUpperCase().substring(0, 3) + '-' + count",
    "(amount * 2 - count) / 3 % 7 >= 1e2 ? name ?: 'none' : null",
    "name matches '[A-Z]+\\d{2}' && {'a', 'b'}.contains(name) || day < day",
)
_TYPES = {"name": "STRING", "amount": "AMOUNT", "count": "LONG", "day": "DATE", "paid": "BOOLEAN"}

Target = Callable[[bytes], None]


def expressions(work: Path) -> Target:
    """What compiles must also run."""
    import pyarrow as pa

    from window_pipeline.config.base import Invalid
    from window_pipeline.config.spec import FieldSpec
    from window_pipeline.engines.embedded import Engine
    from window_pipeline.records.rules import conditions
    from window_pipeline.records.rules.validation import evaluate, typed_scalar

    resolve_name("window_pipeline.records.expressions")
    for n, text in enumerate(_EXPRESSIONS):
        (work / "corpus" / f"seed-{n}").write_text(text)
    fields = [FieldSpec(name=name, type=kind) for name, kind in _TYPES.items()]
    values = ("Zoë", "12.50", "0", "2026-03-02", "true")
    record = {f.name: pa.repeat(typed_scalar(f, v), 1) for f, v in zip(fields, values, strict=True)}
    engine = Engine(work)

    def feed(data: bytes) -> None:
        text = data.decode(errors="replace")
        with suppress(Invalid):
            sql = conditions.compiled(text, fields, None, is_condition=False).sql
            evaluate([sql], record, engine)

    return feed


def storing(work: Path, part: str | None) -> Callable[[bytes], Path]:
    """How an input becomes a file. With a part, the sample in the corpus is cut down to that."""
    path, sample, parts = work / "input", work / "corpus" / "sample", {}
    if part:
        with zipfile.ZipFile(sample) as archive:
            parts = {name: archive.read(name) for name in archive.namelist()}
        sample.write_bytes(parts[part])

    def store(data: bytes) -> Path:
        if part:
            with zipfile.ZipFile(path, "w") as archive:
                for name, content in (parts | {part: data}).items():
                    archive.writestr(name, content)
        else:
            path.write_bytes(data)
        return path

    return store


def files(work: Path, arguments: argparse.Namespace) -> Target:
    """Records must be valid Arrow, and in the order of their lines."""
    import samples

    from window_pipeline.config.spec import FileSpec
    from window_pipeline.engines.embedded import Engine
    from window_pipeline.errors import FileRefusedError
    from window_pipeline.records.contract import LINE
    from window_pipeline.records.formats import FORMATS
    from window_pipeline.records.formats.json import reader as json_reader
    from window_pipeline.records.read.parse import parse_file

    if arguments.spec:
        spec = FileSpec.model_validate(yaml.load(arguments.spec.read_text(), yaml.BaseLoader))
    else:
        spec = samples.spec_of(arguments.target)
        samples.write_sample(arguments.target, 3, work / "corpus" / "sample")
    store = storing(work, arguments.part)
    resolve_name(str(FORMATS[spec.format].reader))
    # Inputs are small, and must reach the path for large files too.
    json_reader.WORTH_A_SHAPE = 2
    engine = Engine(work)

    def feed(data: bytes) -> None:
        path = store(data)
        lines = []
        with suppress(FileRefusedError):
            for batch in parse_file(spec, path, engine):
                batch.validate(full=True)
                lines += batch[LINE].to_pylist()
        if lines != sorted(lines):
            raise RuntimeError("The records are out of order")

    return feed


def tables(work: Path, name: str, part: str | None) -> Target:
    """Rows must be valid Arrow, with the columns inferred and with them declared."""
    import pyarrow as pa
    import samples

    from window_pipeline.config.data.file_options import (
        CsvOptions,
        ExcelOptions,
        JsonOptions,
        ParquetOptions,
    )
    from window_pipeline.errors import FileRefusedError
    from window_pipeline.tables.files.codecs import Codec
    from window_pipeline.tables.files.codecs.csv import CsvCodec
    from window_pipeline.tables.files.codecs.excel import ExcelCodec
    from window_pipeline.tables.files.codecs.json import JsonCodec
    from window_pipeline.tables.files.codecs.parquet import ParquetCodec

    samples.write_sample(name, 3, work / "corpus" / "sample")
    codecs: dict[str, Codec] = {
        "csv": CsvCodec(CsvOptions.model_validate({"inferSchema": True})),
        "json": JsonCodec(JsonOptions()),
        "parquet": ParquetCodec(ParquetOptions()),
        "xlsx": ExcelCodec(ExcelOptions()),
    }
    codec, store = codecs[name], storing(work, part)
    declared = pa.schema({"id": pa.string(), "amount": pa.decimal128(18, 2), "day": pa.date32()})

    def feed(data: bytes) -> None:
        path = store(data)
        for is_declared in (False, True):
            with suppress(FileRefusedError):
                schema = declared if is_declared else codec.columns(path)
                for batch in codec.read(path, schema, is_declared=is_declared):
                    batch.validate(full=True)

    return feed


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("target")
    parser.add_argument("--spec", type=Path, help="a YAML file with one FileSpec")
    parser.add_argument("--seed", type=Path, nargs="+", default=[], help="files to start from")
    parser.add_argument("--part", help="the file in the sample's zip that an input replaces")
    parser.add_argument("--table", action="store_true", help="for csv, json, parquet and xlsx")
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "fuzz"))
    parser.add_argument("--replay", type=Path, help="run this input alone")
    arguments = parser.parse_args()
    work = arguments.work / arguments.target
    (work / "corpus").mkdir(parents=True, exist_ok=True)
    for seed in arguments.seed:
        (work / "corpus" / seed.name).write_bytes(seed.read_bytes())
    with atheris.instrument_imports(include=["window_pipeline"]):
        if arguments.target == "expressions":
            feed = expressions(work)
        elif arguments.table:
            feed = tables(work, arguments.target, arguments.part)
        else:
            feed = files(work, arguments)
    options = [f"-max_total_time={arguments.seconds}", f"-artifact_prefix={work}/", "-timeout=60"]
    inputs = arguments.replay or work / "corpus"
    atheris.Setup([sys.argv[0], *options, "-max_len=8192", str(inputs)], feed)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
