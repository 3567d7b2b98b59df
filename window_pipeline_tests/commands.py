"""The command line in this process, with chains run directly and a clock that the test sets."""

import json

from typer.testing import CliRunner

from window_pipeline.cli import runner
from window_pipeline.cli.main import app
from window_pipeline.runtime.run_until_idle import DirectRunner
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.harness import at


class Commands:
    def __init__(self, site, monkeypatch, now="2026-03-02T17:30-05:00"):
        self.now = now
        monkeypatch.chdir(site.root)
        monkeypatch.setattr(Clock, "now", lambda clock: clock.fixed or at(self.now))
        direct = property(lambda own: DirectRunner(own.pipeline, own._clock, lambda *_: None))
        monkeypatch.setattr(runner._Runner, "_runner", direct)
        monkeypatch.setattr(
            runner._Runner, "_run_on_dagster", lambda own, one: own._runner.run(one)
        )
        monkeypatch.setattr(runner, "warm_up", lambda *_: None)

    def __call__(self, *arguments, exits=0):
        result = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return result.output

    def json(self, *arguments, exits=0):
        return json.loads(self(*arguments, "--json", exits=exits))
