"""What the daemon, `tick` and a run do, with Dagster's part in it played by a few lines."""

from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.runtime import launcher
from window_pipeline.runtime.chain import Chain, ChainFailedError, RetryLaterError, Stage
from window_pipeline.runtime.launcher import Fate, Run
from window_pipeline.runtime.step import perform_here

OP_TRIES = 3


class Runner:
    def __init__(self, pipeline, scheduler):
        self._pipeline = pipeline
        self._scheduler = scheduler

    def run(self, launch):
        firing = launch.firing
        self.carry(launch.profile, firing.condition, launch.window.opens_at, firing.key)

    def carry(self, profile, condition, opens_at, firing_key=None):
        """Without a firing's key, it is a person's launch from the UI."""
        pipeline, scheduler, clock = self._pipeline, self._scheduler, self._scheduler.clock
        run_id = f"run-{len(scheduler.history)}"
        run = Run(run_id, profile, condition, opens_at, firing_key, firing_key is None)
        scheduler.note(f"runs {condition} of {opens_at:%d %H:%M:%S}")
        tries = OP_TRIES
        while True:
            try:
                firing = launcher.join(pipeline, run, clock.now())
                chain = Chain(pipeline, firing.id, clock, perform_here, self._log)
                return chain.advance(Stage.FINISH)
            except RetryLaterError as retry:
                scheduler.sleep(retry.seconds)
            except ChainFailedError:
                return scheduler.note("its chain fails")
            except PipelineError as error:
                tries -= 1
                if not (tries and isinstance(error, TransientError)):
                    launcher.report_failure(pipeline, run_id, str(error), clock.now())
                    raise
                scheduler.sleep(1)

    def fate_of(self, launch):
        return Fate.DIED

    def is_stopped(self, profile, condition):
        return False

    def _log(self, level, text):
        pass
