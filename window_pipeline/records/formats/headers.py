"""Which of a file's named columns holds each field."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from window_pipeline.config.base import Finding
from window_pipeline.config.spec import FieldSpec, FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.formats.base import Output
from window_pipeline.records.formats.unread_currency import UNREAD_CURRENCY, currency_column
from window_pipeline.records.write.targets import keeps_own_layout, outbound_of

_FILLER = re.compile(r"[\s_.\-\u200b\ufeff]+")


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    return _FILLER.sub("", unicodedata.normalize("NFKC", name)).casefold()


def check_column_indices(spec: FileSpec) -> Iterator[Finding]:
    indexed = any(field.column_index is not None for field in spec.fields)
    for n, field in enumerate(spec.fields):
        if field.column_index is None and indexed and spec.has_header is False:
            cause = f"{field.name} has no columnIndex, though other fields have"
            yield Finding(("fields", n), cause, "Give one to every field, or to none")
        if (field.column_index or 0) >= limits.COLUMNS:
            cause = f"a file has at most {limits.COLUMNS:,} columns"
            yield Finding(("fields", n, "columnIndex"), cause, "Lower it")


def in_order(spec: FileSpec) -> dict[str, int]:
    """Each field's column in a file without a header."""
    return _left_to_right(
        {f.name: n if f.column_index is None else f.column_index for n, f in enumerate(spec.fields)}
    )


def _left_to_right(columns: dict[str, int]) -> dict[str, int]:
    return dict(sorted(columns.items(), key=lambda item: item[1]))


def slots_of(output: Output) -> list[int]:
    """The column in which each field is written."""
    indices = [field.column_index for field in output.fields]
    is_reordered = bool(outbound_of(output.spec).field_order)
    if keeps_own_layout(output.spec) and None not in indices and not is_reordered:
        return [index or 0 for index in indices]
    return list(range(len(indices)))


def columns_of(spec: FileSpec, header: list[str], line: int | None) -> dict[str, int] | None:
    """By field name, without those that the file lacks. None if this is not the spec's header."""
    places = _places(spec.fields, header)
    indexed = {f.name: f.column_index or 0 for f in spec.fields if not _is_named(f)}
    columns = {name: n for name, n in indexed.items() if n < len(header)}
    is_complete = all(f.name in places or f.name in columns or f.may_be_absent for f in spec.fields)
    if is_complete and (places or len(indexed) == len(spec.fields)):
        if spec.fields[-1] is UNREAD_CURRENCY and (name := currency_column(header)):
            columns[UNREAD_CURRENCY.name] = header.index(name)
        return _left_to_right(columns | _single_places(spec, places, line))
    return None


def require_columns(spec: FileSpec, names: list[str]) -> dict[str, int]:
    """For a file that names its columns apart from its records."""
    if not (columns := columns_of(spec, names, None)):
        lack = _lack(spec, _places(spec.fields, names))
        raise FileRefusedError(f"the file has {lack}. Correct it, or set columnName in the spec")
    return columns


def no_header(
    spec: FileSpec, rows: Iterable[tuple[int | None, list[str]]], keys: str
) -> FileRefusedError:
    """What the closest of `rows` lacks. `keys` may help when no row comes close."""
    found = ((line, _places(spec.fields, cells)) for line, cells in rows)
    line, places = max(found, key=lambda row: len(row[1]))
    keys = "columnName" if places else f"columnName, {keys}"
    return FileRefusedError(
        f"the header has {_lack(spec, places)}. Correct the file, or set {keys} in the spec", line
    )


def refuse_record_above(cells: list[str], width: int, line: int) -> None:
    """Titles are passed over, but sorting a sheet can also put records above its header."""
    is_mostly_filled = sum(bool(cell.strip()) for cell in cells) > max(width // 2, 1)
    if is_mostly_filled and re.search("[0-9]", "".join(cells)):
        raise FileRefusedError(
            "this line looks like a record, but stands above the header. "
            "Move it, or set skipLinesCount if it is a title",
            line,
        )


def _lack(spec: FileSpec, places: dict[str, list[int]]) -> str:
    absent = [field for field in spec.fields if _is_named(field) and field.name not in places]
    absent = [field for field in absent if field is not UNREAD_CURRENCY]
    missing = [field.column for field in absent if not field.may_be_absent]
    if not (missing or places):
        missing = [field.column for field in absent]
    return f"no column {', '.join(missing)}" if missing else "too few columns"


def _is_named(field: FieldSpec) -> bool:
    return field.column_index is None or field.column_name is not None


def _places(fields: Sequence[FieldSpec], header: list[str]) -> dict[str, list[int]]:
    columns: dict[str, list[int]] = {}
    for n, cell in enumerate(header):
        columns.setdefault(folded(cell[:200]), []).append(n)
    claimed = {folded(field.column) for field in fields}
    places = {}
    for field in filter(_is_named, fields):
        if field is UNREAD_CURRENCY:
            continue
        found = columns.get(folded(field.column), [])
        exact = [n for n in found if header[n].strip() == field.column]
        # "Amount" beside "amount" is a doubt, unless the spec has a field for each.
        if exact and len(exact) < len(found) and _has_twin(field, fields):
            found = exact
        for alias in filter(None, (field.name, field.display_name)):
            if not found and folded(alias) not in claimed:
                found = columns.get(folded(alias), [])
        if field.column_index in found:
            found = [field.column_index]
        if found:
            places[field.name] = found
    return places


def _has_twin(field: FieldSpec, fields: Sequence[FieldSpec]) -> bool:
    own = folded(field.column)
    return any(other.column != field.column and folded(other.column) == own for other in fields)


def _single_places(
    spec: FileSpec, places: dict[str, list[int]], line: int | None
) -> dict[str, int]:
    for field in spec.fields:
        if len(places.get(field.name, ())) > 1:
            raise FileRefusedError(
                f"the header has more than one column {field.column}. "
                "Remove the others, or set the field's columnIndex",
                line,
            )
    return {name: found[0] for name, found in places.items()}
