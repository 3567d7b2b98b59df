"""Carries out what a command has made due, and tells how it went."""

from __future__ import annotations

import getpass
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING

import typer

from window_pipeline.cli.output import counted, say, warn
from window_pipeline.cli.progress import progress
from window_pipeline.cli.window_view import print_summary
from window_pipeline.config.action import Condition
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.errors import NotAllowedError, PipelineError
from window_pipeline.ledger import people
from window_pipeline.ledger.decisions import PAUSES
from window_pipeline.ledger.firings import FIRINGS, RESULTS
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.operations.operator import Operator
from window_pipeline.orchestration.instance_home import has_home
from window_pipeline.runtime import launcher, run_until_idle, worker
from window_pipeline.runtime.action_type import type_of
from window_pipeline.runtime.approvers import TOKEN_VARIABLE
from window_pipeline.runtime.dry_run import dry_run_pipeline
from window_pipeline.runtime.halts import why_copy_is_halted
from window_pipeline.runtime.head_start import head_start
from window_pipeline.runtime.launcher import Fate, Launch
from window_pipeline.runtime.pipeline import Pipeline, has_state
from window_pipeline.runtime.shown import Shown
from window_pipeline.windows.clock import Clock

if TYPE_CHECKING:
    from window_pipeline.orchestration.local_runner import LocalRunner
    from window_pipeline.orchestration.run_state import InstanceView

SHOWN_BYTES = 2**20


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"


def operator_of(pipeline: Pipeline, clock: Clock, reason: str | None) -> Operator:
    """The person whose token is set, or else the system's user, who proves nothing."""
    if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
        return Operator(pipeline, clock, user_name(), reason)
    with pipeline.ledger.read() as db:
        person = people.with_token(db, token)
    if person is None:
        raise NotAllowedError(
            f"The token in {TOKEN_VARIABLE} is that of no user, or of one who was removed."
        )
    return Operator.of(person, pipeline, clock, reason)


@contextmanager
def opened(project: Project, *, dry_run: bool) -> Iterator[Pipeline]:
    if not dry_run:
        yield Pipeline(project)
        return
    say("Dry run: nothing below is stored, moved or sent.")
    with dry_run_pipeline(project, _show) as pipeline:
        yield pipeline


def warm_up(profile: Profile, condition: Condition = Condition.ON_CLOSING) -> None:
    """The sooner, the more of its libraries the worker has loaded when the chain begins."""
    chain = profile.chain(condition)
    worker.warm_up(name for action in chain for name in type_of(action).needs_modules())


def tick(pipeline: Pipeline, clock: Clock) -> None:
    runner = _Runner(pipeline, clock)
    launched = run_until_idle.tick(pipeline, clock, runner)
    with pipeline.ledger.read() as db:
        if why := why_copy_is_halted(db, pipeline):
            raise PipelineError(why)
    if not launched:
        say("Nothing is due.")
    _conclude(runner, [launch.window.id for launch in launched])


def finish(operator: Operator, windows: Sequence[WindowRow]) -> None:
    runner, window_ids = (
        _Runner(operator.pipeline, operator.clock),
        [window.id for window in windows],
    )
    if not run_until_idle.finish(operator.pipeline, operator.clock, runner, window_ids):
        with operator.pipeline.ledger.read() as db:
            is_paused = any(PAUSES.last(db, id=window.profile_key) for window in windows)
        say(
            "It is recorded, and takes effect after `resume`."
            if is_paused
            else "Nothing was left to run."
        )
    _conclude(runner, window_ids)


def _conclude(runner: _Runner, window_ids: Sequence[str]) -> None:
    healthy = [
        print_summary(runner.pipeline, window_id, told=runner.error_lines)
        for window_id in dict.fromkeys(window_ids)
    ]
    if runner.has_failed or not all(healthy):
        raise typer.Exit(1)


def _show(kind: Shown, title: str, body: bytes) -> None:
    say(f"--- would send {title}")
    text = body[:SHOWN_BYTES].decode(errors="replace")
    is_text = "\0" not in text and "\ufffd" not in text[:-1]
    say(
        text.replace("\r\n", "\n").rstrip("\n")
        if is_text
        else f"({len(body):,} bytes, not UTF-8 text)"
    )
    say("--- end" if len(body) <= SHOWN_BYTES else f"--- cut after 1 MiB of {len(body):,} bytes")


class _Runner:
    """Loads Dagster only once there is something to run, and reports each chain as it ends."""

    def __init__(self, pipeline: Pipeline, clock: Clock) -> None:
        self.pipeline = pipeline
        self.has_failed = False
        self.error_lines: list[str] = []
        self._clock = clock
        self._told: set[tuple[str, Condition]] = set()

    def run(self, launch: Launch) -> None:
        firing = launch.firing
        if self.pipeline.is_dry_run:
            with self.pipeline.ledger.kept_open():
                self._runner.run(launch)
        else:
            self._run_on_dagster(launch)
        with self.pipeline.ledger.read() as db:
            firing = FIRINGS.get(db, firing.id)
            results = RESULTS.all(db, firing_id=firing.id, attempt=firing.attempt)
        ending = "waits for approval" if firing.cause.waiting else firing.status
        say(f"{firing.window_id} {firing.condition}: {ending}")
        for result in results:
            note = result.error or result.details.warning or result.details.skipped
            tell: Callable[[str], None] = warn if result.error else say
            records = f", {counted(result.records, 'record')}" if result.records else ""
            tell(f"  {result.action_id}: {result.status}{records}" + (f". {note}" if note else ""))
            self.error_lines += filter(None, map(str.strip, (result.error or "").splitlines()))
        failed = any(result.status.is_failure for result in results)
        self.has_failed |= failed or firing.status.is_failure or not firing.status.is_final

    def _run_on_dagster(self, launch: Launch) -> None:
        pipeline = self.pipeline
        warm_up(launch.profile, launch.firing.condition)
        is_loaded = "_dagster" in vars(self)
        ahead = nullcontext() if is_loaded else head_start(pipeline, launch, self._clock)
        with progress(pipeline, launch.firing), ahead as run_id:
            # Loading Dagster may take longer than a claim lasts.
            with launcher.starting(pipeline, launch):
                dagster = self._dagster
            with pipeline.ledger.kept_open():
                dagster.run(launch, run_id)

    def fate_of(self, launch: Launch) -> Fate:
        return self._runner.fate_of(launch)

    def is_stopped(self, profile: Profile, condition: Condition) -> bool:
        stopped = self._stops.is_stopped(profile, condition)
        if stopped and (profile.id, condition) not in self._told:
            self._told.add((profile.id, condition))
            warn(
                f"{profile.id}: its {condition} schedule is stopped in the Dagster UI, so what is "
                "due waits."
            )
        return stopped

    @cached_property
    def _stops(self) -> run_until_idle.Runner | InstanceView:
        """A dry run asks Dagster too, if it has ever run here."""
        project = self.pipeline.project
        if not (self.pipeline.is_dry_run and has_home(project) and has_state(project)):
            return self._runner
        from window_pipeline.orchestration.local_runner import open_instance
        from window_pipeline.orchestration.run_state import InstanceView

        return InstanceView(open_instance(project), project.settings, trusts_queue=False)

    @cached_property
    def _runner(self) -> run_until_idle.DirectRunner | LocalRunner:
        if self.pipeline.is_dry_run:
            return run_until_idle.DirectRunner(self.pipeline, self._clock, lambda level, text: None)
        return self._dagster

    @cached_property
    def _dagster(self) -> LocalRunner:
        from window_pipeline.orchestration.local_runner import LocalRunner

        return LocalRunner(self.pipeline, self._clock, warn)
