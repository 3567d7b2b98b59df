"""Keeps a file that was touched, renamed, copied or rewritten from being appended again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from window_pipeline.actions.data import late_data
from window_pipeline.actions.data.data_step import DataStep
from window_pipeline.actions.data.loads import Load
from window_pipeline.errors import TransientError
from window_pipeline.tables.base import Dataset, FileRef, PartitionValues, Selection, has_rows
from window_pipeline.tables.files.marks import Mark, states_in
from window_pipeline.tables.files.row_files import RowFiles

GONE_REMEMBERED = 1000
"""How many files that have left the folder are still known by their content."""
ROWS_AT_ONCE = 256


@dataclass
class Screened:
    before: Any = None
    """The stored watermark, with the files that were only touched or renamed as they are now."""
    after: Any = None
    renamed: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)


def screened_input(data_step: DataStep, name: str) -> RowFiles | None:
    """The input, if it is others' files that are appended. Our own may well be alike."""
    source, increments = data_step.dataset(name, Dataset), data_step.increments
    is_own = any(node.config.needs == "rows" for node in increments.writers(name))
    if is_own or name in data_step.action.unfiltered or not increments.appends(data_step.node):
        return None
    return source if isinstance(source, RowFiles) else None


def screen(source: RowFiles, stored: Any, within: Sequence[PartitionValues]) -> Screened:
    """Move a watermark over the files that are really new, and name those that are held back."""
    known = [Mark.parsed(text) for text in stored] if isinstance(stored, list) else []
    files = _with_content(source, known, within)
    # Listed again, since hashing takes long enough for a file to change meanwhile.
    watermark = _Watermark(known, [Mark.of(file) for file in source.files(Selection())])
    result, new = Screened(), []
    loaded = watermark.contents_among(files)
    for mark, file in files.items():
        earlier = watermark.earlier.get(mark.path)
        if mark.state not in watermark.states:
            continue  # It has changed, so the next run looks again.
        if mark.state in watermark.read:
            watermark.replace(mark, mark)
        elif earlier and earlier.content == mark.content:
            watermark.replace(earlier, mark)
        elif earlier and earlier.shares_a_row_with(_rows(source, file)):
            result.changed.append(file.path)
        elif mark.content not in loaded:
            new.append(mark)
        elif (old := watermark.moved_to(mark)) is not None:
            result.renamed.append(file.path)
            watermark.replace(old, mark)
        elif _is_told_apart(source, file):
            new.append(mark)
        else:
            result.copies.append(file.path)
    result.before = watermark.as_it_is() if known else stored
    result.after = watermark.moved_over(new) if new else result.before
    return result


class _Watermark:
    """The files that were loaded, beside those that the folder has now."""

    def __init__(self, known: Sequence[Mark], listed: Sequence[Mark]) -> None:
        self.read = {mark.state: mark for mark in known if not mark.is_gone}
        self.earlier = {mark.path: mark for mark in self.read.values()}
        self.states = {mark.state for mark in listed}
        self._paths = {mark.path for mark in listed}
        self._gone = [mark for mark in known if mark.is_gone]

    def contents_among(self, files: Iterable[Mark]) -> set[str]:
        """What was loaded. An older watermark has no contents, so those come from its files."""
        unchanged = (mark for mark in files if mark.state in self.read)
        return {mark.content for mark in (*self.read.values(), *self._gone, *unchanged)}

    def replace(self, old: Mark, mark: Mark) -> None:
        del self.read[old.state]
        self.read[mark.state] = mark

    def moved_to(self, mark: Mark) -> Mark | None:
        """The loaded file with that content, if its path is no longer there."""
        alike = (one for one in self.read.values() if one.content == mark.content)
        return next((one for one in alike if one.path not in self._paths), None)

    def as_it_is(self) -> list[str]:
        return _texts([*self.read.values()], self._gone)

    def moved_over(self, new: Sequence[Mark]) -> list[str]:
        paths = self._paths - {mark.path for mark in new}
        kept = [m for m in self.read.values() if m.state in self.states or m.path in paths]
        left = set(self.read.values()).difference(kept)
        gone = [*self._gone, *sorted(mark.as_gone() for mark in left if mark.content)]
        return _texts([*kept, *new], list(dict.fromkeys(gone))[-GONE_REMEMBERED:])


def report(data_step: DataStep, source: str, target: str, found: Screened, is_whole: bool) -> None:
    if found.renamed:
        names = late_data.some_of(found.renamed)
        data_step.step.warn(f"Not appended, since {target} has them under other names: {names}.")
    causes = []
    if found.changed:
        causes.append(
            f"Changed since it was loaded: {late_data.some_of(found.changed)}. "
            "It repeats a row that it had then. If that row is new too, give the file a new name."
        )
    if found.copies:
        causes.append(
            f"The same content was loaded before: {late_data.some_of(found.copies)}. "
            "If such a file was sent twice, remove it."
        )
    count = len(found.changed) + len(found.copies)
    late_data.report_held_files(data_step, source, target, causes, count, is_whole=is_whole)


def require_all_there(data_step: DataStep, load: Load) -> None:
    """A file that was touched since it was chosen is not read, yet would count as loaded."""
    for states in (load.states, *load.other_states.values()):
        for name, (before, after) in states.items():
            if load.reads_whole or (source := screened_input(data_step, name)) is None:
                continue
            chosen = {state for state in states_in(after) - states_in(before) if state[0] != "-"}
            if len(source.files(Selection(state=(before, after)))) < len(chosen):
                data_step.loads.forget(load)
                raise TransientError(
                    f"A file of {name} changed while it was being loaded. Nothing was written. "
                    "Run again."
                )


def _with_content(
    source: RowFiles, known: Sequence[Mark], within: Sequence[PartitionValues]
) -> dict[Mark, FileRef]:
    """Only a file whose content is not yet known is read."""
    hashed = {mark.state: mark for mark in known if mark.content}
    marks = {Mark.of(file): file for file in source.files(Selection(within))}
    return {
        hashed.get(mark.state) or mark.holding(source.sha256(file), _rows(source, file)): file
        for mark, file in marks.items()
    }


def _rows(source: RowFiles, file: FileRef) -> Iterator[str]:
    found = source.source_of([file])
    for part in found.parts if found else ():
        for batch in part():
            for start in range(0, len(batch), ROWS_AT_ONCE):
                for row in batch.slice(start, ROWS_AT_ONCE).to_pylist():
                    yield "\0".join(str(value) for value in row.values() if value is not None)


def _is_told_apart(source: RowFiles, file: FileRef) -> bool:
    """Whether a copy doubles no row: it has none, or each gets the file's name."""
    return bool(source.settings.filename_column) or not has_rows(source.source_of([file]))


def _texts(marks: Sequence[Mark], gone: Sequence[Mark]) -> list[str]:
    """Those that have gone stay in the order of their going, so that the oldest are dropped."""
    return ["".join(mark) for mark in (*sorted(marks), *gone)]
