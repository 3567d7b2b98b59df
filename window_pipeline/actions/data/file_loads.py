"""One load of files: each is fetched, perhaps rewritten, and put in place whole."""

from __future__ import annotations

import copy
import logging
import re
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from window_pipeline.actions.data.data_step import DataStep
from window_pipeline.actions.data.inputs import selection
from window_pipeline.actions.data.loads import Load, Written
from window_pipeline.actions.data.python_code import UserPython
from window_pipeline.config.data.transformers import FileTransformer
from window_pipeline.errors import PipelineError
from window_pipeline.runtime.shown import Shown
from window_pipeline.tables.base import FileRef, Files

if TYPE_CHECKING:
    from window_pipeline.engines.scala.calls import UserScala


@dataclass(frozen=True)
class _Move:
    file: FileRef
    name: str
    partition: dict[str, str]


@dataclass(frozen=True)
class _Moved:
    path: str
    size: int
    complaint: str | None


@dataclass(frozen=True)
class _Carrier:
    """It can be pickled, and each batch of files gets connections of its own."""

    source: Files
    target: Files
    scratch: Path
    overwrite: bool = True
    code: UserPython | UserScala | None = None
    options: dict[str, str] | None = None

    def __call__(self, moves: Sequence[_Move]) -> list[_Moved]:
        source, target = copy.deepcopy((self.source, self.target))
        with closing(source), closing(target):
            return [self._carry(source, target, move) for move in moves]

    def _carry(self, source: Files, target: Files, move: _Move) -> _Moved:
        with tempfile.TemporaryDirectory(dir=self.scratch if self.scratch.is_dir() else None) as at:
            local, complaint = Path(at, "fetched"), None
            source.fetch(move.file, local)
            if self.code:
                fetched, local = local, Path(at, "rewritten")
                with fetched.open("rb") as reading, local.open("wb") as writing:
                    try:
                        complaint = self.code.file(dict(self.options or {}), reading, writing)
                    except PipelineError as error:
                        raise PipelineError(f"{move.file.path}: {error}") from None
            path = target.put(local, move.name, move.partition, overwrite=self.overwrite)
            return _Moved(path, local.stat().st_size, complaint)


def transfer(
    data_step: DataStep,
    load: Load,
    *,
    overwrite: bool,
    max_parallelism: int,
    name_pattern: str | None,
    break_lineage: bool,
) -> Written:
    def carry(carrier: _Carrier, moves: Sequence[_Move]) -> list[list[_Moved]]:
        lanes = min(max_parallelism, len(moves))
        with ThreadPoolExecutor(lanes) as pool:
            careful = replace(carrier, overwrite=overwrite)
            return list(pool.map(careful, (moves[lane::lanes] for lane in range(lanes))))

    return _perform(data_step, load, carry, name_pattern, break_lineage)


def rewrite(
    data_step: DataStep,
    load: Load,
    transformer: FileTransformer,
    *,
    files_per_partition: int,
    break_lineage: bool,
) -> Written:
    def carry(carrier: _Carrier, moves: Sequence[_Move]) -> list[list[_Moved]]:
        if transformer.scala:
            scala = data_step.scala(transformer.scala)
            return [replace(carrier, code=scala, options=transformer.options)(moves)]
        python = UserPython.of(transformer, data_step.project, data_step.step.plan.files)
        size = files_per_partition
        batches = [moves[start : start + size] for start in range(0, len(moves), size)]
        rewriting = replace(carrier, code=python, options=transformer.options)
        return data_step.frames.each(rewriting, batches, 1)

    return _perform(data_step, load, carry, None, break_lineage)


def _perform(
    data_step: DataStep,
    load: Load,
    carry: Callable[[_Carrier, Sequence[_Move]], list[list[_Moved]]],
    pattern: str | None,
    break_lineage: bool,
) -> Written:
    (input_id,), (output_id,) = data_step.action.reads(), data_step.action.writes()
    source, target = (data_step.dataset(name, Files) for name in (input_id, output_id))
    wanted, before = (
        selection(data_step, load, input_id),
        data_step.upstream[input_id],
    )
    if before.written and data_step.action.mode is None and not break_lineage:
        wanted = replace(wanted, files=before.written.files)
    moves = _moves(source.files(wanted), target, load, pattern)
    moved: list[_Moved] = []
    if data_step.step.pipeline.is_dry_run:
        names = "\n".join(move.name for move in moves)
        data_step.step.pipeline.show(
            Shown.LOAD, f"{len(moves):,} files to {target.location}", names.encode()
        )
    elif moves:
        batches = carry(_Carrier(source, target, data_step.scratch), moves)
        moved = [one for batch in batches for one in batch]
    for one in moved:
        if one.complaint:
            data_step.step.log(
                logging.WARNING, f"{one.path}: the transformer returned {one.complaint}"
            )
    return Written(
        metrics={"files_written": len(moves), "bytes_written": sum(one.size for one in moved)},
        files=sorted(one.path for one in moved),
        location=target.location,
    )


def _moves(files: Sequence[FileRef], target: Files, load: Load, pattern: str | None) -> list[_Move]:
    moves: dict[tuple[str, ...], _Move] = {}
    given = load.partition_values[0] if len(load.partition_values) == 1 else {}
    for file in files:
        name, known = PurePosixPath(file.path).name, {**given, **file.partition_values}
        if pattern:
            found = re.search(pattern, name)
            if not (found and found[min(found.re.groups, 1)]):
                raise PipelineError(
                    f"{file.path} does not match `filenameExtractorRegex`. Mend it."
                )
            name = found[min(found.re.groups, 1)]
        if missing := [column for column in target.settings.partitions if column not in known]:
            raise PipelineError(
                f"{file.path} has no value for {target.settings.id}'s partition {missing[0]!r}. "
                f"Partition the input by it, or pass: run --partition {missing[0]}=VALUE"
            )
        move = _Move(file, name, {column: known[column] for column in target.settings.partitions})
        if (other := moves.setdefault((name, *move.partition.values()), move)) is not move:
            raise PipelineError(
                f"{other.file.path} and {file.path} would both become {name}, so nothing was "
                "copied. Partition the output as the input is, or keep more of the names."
            )
    return list(moves.values())
