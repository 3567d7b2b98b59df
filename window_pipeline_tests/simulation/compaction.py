"""Schedules in which a window takes many small files, so that its segments are merged."""

from dataclasses import replace

from window_pipeline.reports.audit import audit_state
from window_pipeline_tests.simulation.scheduler import Violation
from window_pipeline_tests.simulation.world import World

STEPS_OF_UPKEEP = [
    f"{side} {call}"
    for call in ("storing a file", "commit in merge", "commit in _replace", "deleting a file")
    for side in ("before", "after")
]


class CompactionWorld(World):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.variant = replace(self.variant, deduplication="keys", inbox="plain", polls_often=True)
        self.scheduler.make_hot(self.random.sample(STEPS_OF_UPKEEP[2:], 2))

    def plan(self):
        others = [
            self.staff.meddle,
            self._fill_disk,
            self._repeat_one,
            self._repeat_one,
            self._wait,
        ]
        polls = [
            event
            for _ in range(8)
            for event in (
                self._hand_in,
                self._wait_a_minute,
                self.tick,
                *self.random.sample(others, self.scheduler.chance(0.3)),
            )
        ]
        if self.scheduler.chance(0.3) and self.state.ledger.path:
            first, *later = self.mishaps.pick()
            polls.insert(self.random.randrange(6, len(polls)), first)
            polls += later
        return [*polls, self._go_to_the_next_close, self.tick]

    def _wait_a_minute(self):
        self.scheduler.pass_time(61)

    def _reckon(self):
        super()._reckon()
        if findings := audit_state(self.pipeline()).findings:
            raise Violation("bug", findings[0])
