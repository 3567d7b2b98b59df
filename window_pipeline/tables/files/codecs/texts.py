"""Text to typed values and back. No value is rounded or dropped on the way."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.data.file_options import TextOptions
from window_pipeline.config.spec import FieldSpec, FieldType
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.arrays import blank_to_null
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.values.habits import Habits
from window_pipeline.records.values.parsing import parser_of
from window_pipeline.records.values.writing import to_text
from window_pipeline.tables.types import INSTANT, is_exact, name_of
from window_pipeline.tables.write.fit_columns import cast

_INTEGER = r"-?(?:0|[1-9][0-9]{0,17})"
_DECIMAL = r"-?(?:0|[1-9][0-9]{0,19})(?:\.[0-9]{1,18})?"
_FLOAT = r"-?(?:0|[1-9][0-9]{0,15})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
_LEAST_SCALE = 2


def _all_match(text: pa.Array, regex: str) -> bool:
    return not pc.match_substring_regex(text, f"^(?:{regex})$").false_count


def number_type(text: pa.Array, options: TextOptions) -> pa.DataType:
    """Text if it is no number, or one that would lose a digit, as 007 would."""
    if _all_match(text, _INTEGER):
        return pa.int64()
    is_number, digits = _all_match(text, _FLOAT), text
    if (
        is_number
        and _all_match(text, r"[^eE]+(?:[eE][-+]?[0-9]{1,2})?")
        and not _all_match(text, _DECIMAL)
    ):
        # Java writes ten million as 1.0E7.
        digits = pa.array([format(Decimal(value), "f") for value in text.to_pylist()])
    if options.prefers_decimal and _all_match(digits, _DECIMAL):
        scale = pc.max(pc.utf8_length(pc.replace_substring_regex(digits, r"^[^.]*\.?", ""))).as_py()
        return pa.decimal128(38, scale and max(scale, _LEAST_SCALE))
    return pa.float64() if is_number else pa.string()


def inferred(text: pa.Array, options: TextOptions) -> pa.DataType:
    if not len(text := pc.utf8_trim_whitespace(text.drop_null())):
        return pa.null()
    if _all_match(text, "(?i)true|false"):
        return pa.bool_()
    for kind, form, regex in (
        (pa.date32(), options.date_format, r"\d{4}-\d\d-\d\d"),
        (INSTANT, options.timestamp_format, r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d.*"),
    ):
        if form or _all_match(text, regex):
            with suppress(FileRefusedError):
                parsed(text, pa.field("", kind), range(len(text)), options)
                return kind
    return number_type(text, options)


def refuse_units(columns: Collection[pa.Array], lines: Sequence[int], options: TextOptions) -> None:
    """A first row with words above numbers, and nothing else, would turn those into text."""
    first = [((text[0].as_py() or "").strip(), text[1:]) for text in columns if len(text) > 1]
    filled = [(text, rest) for text, rest in first if text.strip("-\u2013")]
    if 0 < len(filled) < len(first) and all(
        not re.search(r"(?<![A-Za-z])[0-9]", text) and is_exact(inferred(rest, options))
        for text, rest in filled
    ):
        raise FileRefusedError("the row holds units, not values. Remove it", lines[0])


def parsed(text: pa.Array, field: pa.Field, lines: Sequence[int], options: TextOptions) -> pa.Array:
    """`lines` has the line of each value."""
    kind = field.type
    if kind == pa.string():
        return text
    if pa.types.is_nested(kind):
        raise FileRefusedError(
            f"column {field.name!r} cannot be {name_of(kind)} here. Make it a string"
        )
    text = pc.utf8_trim_whitespace(blank_to_null(text))
    values, spec = text, _spec_of(field, options)
    is_plain = is_exact(kind) and _all_match(text, r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?")
    if is_plain and pa.types.is_integer(kind):
        values = pc.replace_substring_regex(text, r"\.0+$", "")
    if spec and not is_plain:
        faults = Faults(len(text), pa.array(lines, pa.int64()))
        habits = Habits(lambda: [{spec.name: text}], [spec])
        try:
            values = parser_of(spec, [spec.format] if spec.format else [])(text, faults, habits)
        except FileRefusedError as error:
            raise _refusal(field, error.line, "can be read in two ways") from None
        if (is_bad := faults.columns()[0].is_valid()).true_count:
            raise _refusal(field, faults.first_line(is_bad))
    try:
        return cast(values, kind)
    except pa.ArrowException:
        at = _first_refused(values, lambda some: cast(some, kind))
        raise _refusal(field, lines[at]) from None


def _spec_of(field: pa.Field, options: TextOptions) -> FieldSpec | None:
    """The file specs' parsers know how people and spreadsheets write values."""
    kind = field.type
    if pa.types.is_date(kind):
        keys = {"type": FieldType.DATE, "format": options.date_format}
    elif pa.types.is_timestamp(kind):
        keys = {"type": FieldType.DATETIME, "format": options.timestamp_format}
    elif pa.types.is_boolean(kind):
        keys = {"type": FieldType.BOOLEAN}
    elif pa.types.is_integer(kind):
        keys = {"type": FieldType.LONG}
    elif pa.types.is_decimal(kind):
        return FieldSpec(name="value", type=FieldType.DECIMAL, scale=min(kind.scale, 18))
    else:
        return None
    return FieldSpec.model_validate({"name": "value", **keys})


def _first_refused(values: pa.Array, convert: Callable[[pa.Array], object]) -> int:
    low, high = 0, len(values)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            convert(values[low:middle])
            low = middle
        except pa.ArrowException:
            high = middle
    return low


def _refusal(field: pa.Field, line: int | None, cause: str | None = None) -> FileRefusedError:
    key = "dateFormat" if pa.types.is_date(field.type) else "timestampFormat"
    remedy = f"set `{key}`" if pa.types.is_temporal(field.type) else "the column's type in `schema`"
    cause = cause or f"does not fit the type {name_of(field.type)}"
    return FileRefusedError(f"the value of {field.name!r} {cause}. Correct it, or {remedy}", line)


def written(values: pa.Array, options: TextOptions) -> pa.Array:
    kind = values.type
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind) or pa.types.is_decimal(kind):
        spec = _spec_of(pa.field("", kind), options)
        return to_text(values, spec) if spec else values
    return values.cast(pa.string())
