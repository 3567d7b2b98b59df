"""How one file spells its numbers and dates, where the spec does not say."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec
from window_pipeline.records.arrays import joined
from window_pipeline.records.values import spellings


class Habits:
    """Surveys the whole file, once, and only when a value cannot be read without it."""

    def __init__(
        self,
        columns: Callable[[], Iterable[Mapping[str, pa.Array]]] = tuple,
        fields: Collection[FieldSpec] = (),
        *,
        is_wary: bool = False,
    ) -> None:
        """`is_wary` is for records, where a doubtful one can be rejected alone."""
        self._columns = columns
        self._fields = fields
        self.currencies: dict[str, str] = {}
        """The first currency that each field was seen in."""
        self._beyond_doubt = set() if is_wary else {".", ","}

    def decimal_mark(self, field: str) -> str | None:
        """The only mark that the column shows or, if it shows none, that the file shows."""
        marks = self._marks[field] or sum(self._marks.values(), Counter())
        return next(iter(marks)) if len(marks) == 1 else None

    def is_well_shown(self, mark: str) -> bool:
        """Whether two values show it, or one such as 1.234,56, which no slip of a finger makes."""
        return sum(own[mark] for own in self._marks.values()) > 1 or mark in self._beyond_doubt

    def favours_comma(self, field: str) -> bool:
        return self._marks[field][","] >= max(self._marks[field]["."], 1)

    def date_orders(self, field: str, day: str) -> list[frozenset[str]]:
        """The orders that fit all dates spelled like `day`: in the column, then in the file."""
        alike = self._orders[spellings.shape_of(day)]
        own = alike.get(field, spellings.ORDERS)
        return [own, own.intersection(*alike.values())]

    @cached_property
    def _marks(self) -> dict[str, Counter[str]]:
        marks: dict[str, Counter[str]] = defaultdict(Counter)
        for name, text in self._texts([f.name for f in self._fields if f.type.is_number]):
            before, digits, after = spellings.number_parts(text).flatten()
            # Text such as "see 1,5" is no number, and so no evidence.
            frames = joined(before, "n", after).dictionary_encode()
            signs = [spellings.sign_and_currency(f)[0] for f in frames.dictionary.to_pylist()]
            digits = digits.filter(pa.array(signs, pa.string()).take(frames.indices).is_valid())
            point, comma = (spellings.fits_mark(digits, mark) for mark in ".,")
            only = {".": pc.and_not(point, comma), ",": pc.and_not(comma, point)}
            marks[name] += Counter({mark: fits.true_count for mark, fits in only.items()})
            for mark in only.keys() - self._beyond_doubt:
                if pc.match_substring_regex(digits.filter(only[mark]), "[.,].*[.,]").true_count:
                    self._beyond_doubt.add(mark)
        return marks

    @cached_property
    def _orders(self) -> dict[tuple[str, int], dict[str, frozenset[str]]]:
        orders: dict[tuple[str, int], dict[str, frozenset[str]]] = defaultdict(dict)
        for name, text in self._texts([f.name for f in self._fields if f.type.is_temporal]):
            days = spellings.moment_parts(text.unique()).field("day")
            for day in days.unique().drop_null().to_pylist():
                if fitting := spellings.day_readings(day).keys():
                    alike = orders[spellings.shape_of(day)]
                    alike[name] = alike.get(name, spellings.ORDERS).intersection(fitting)
        return orders

    def _texts(self, names: list[str]) -> Iterable[tuple[str, pa.Array]]:
        for columns in self._columns():
            for name in names:
                yield name, pc.utf8_trim_whitespace(columns[name].drop_null())
