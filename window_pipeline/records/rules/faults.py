"""Why the records of one batch are rejected. A reason never quotes a record's value."""

from __future__ import annotations

from copy import copy

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.errors import FileRefusedError
from window_pipeline.records.arrays import NO_TEXT, scalar, where


class Faults:
    """Keeps each record's first fault. `lines` is given inbound, where a file can be refused."""

    def __init__(self, size: int, lines: pa.Array | None = None) -> None:
        self._size = size
        self._lines = lines
        self._subset: pa.Array | None = None
        self._found: list[tuple[pa.Array, pa.Array, pa.Array]] = []

    def within(self, indices: pa.Array) -> Faults:
        """A view that takes masks over the records at `indices`."""
        view = copy(self)
        view._subset = indices if self._subset is None else self._subset.take(indices)
        return view

    def reject(self, mask: pa.Array, field: str | None, reason: str) -> None:
        if mask.true_count:
            self._note(mask, field, pa.repeat(scalar(reason), mask.true_count))

    def explain(self, reasons: pa.Array, field: str | None) -> None:
        """Reject the records whose reason is not null."""
        if reasons.null_count < len(reasons):
            self._note(reasons.is_valid(), field, reasons.drop_null())

    def doubt(self, mask: pa.Array, field: str, reason: str) -> None:
        """These records put their whole file in doubt."""
        if mask.true_count and self._lines is not None:
            raise FileRefusedError(f"{field} {reason}", self.first_line(mask))
        self.reject(mask, field, reason)

    def first_line(self, mask: pa.Array) -> int | None:
        return None if self._lines is None else int(self._lines[self._at(mask)[0].as_py()].as_py())

    def columns(self) -> tuple[pa.Array, pa.Array]:
        """Each record's reason and field, or nulls."""
        if not self._found:
            nothing = pa.nulls(self._size, pa.string())
            return nothing, nothing
        # Where an index repeats, the last wins.
        indices, reasons, fields = map(pa.concat_arrays, zip(*reversed(self._found), strict=True))
        chosen = pc.inverse_permutation(indices, max_index=self._size - 1)
        return reasons.take(chosen), fields.take(chosen)

    def _at(self, mask: pa.Array) -> pa.Array:
        return where(mask) if self._subset is None else self._subset.filter(mask)

    def _note(self, mask: pa.Array, field: str | None, reasons: pa.Array) -> None:
        fields = pa.repeat(NO_TEXT if field is None else scalar(field), len(reasons))
        self._found.append((self._at(mask), reasons, fields))
