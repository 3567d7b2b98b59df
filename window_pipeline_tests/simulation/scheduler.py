"""Virtual time, and workers that take turns. One seeded generator makes every choice.

A worker is a thread, but only one runs at any moment, and the turn passes only at a `point`.
"""

import random
import threading
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import Enum, auto

from window_pipeline.errors import PipelineError
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.harness import Crash

START = datetime(2026, 3, 2, 8, 1, tzinfo=UTC)
BEAT_SECONDS = 7.5


class Violation(BaseException):
    """The promise is broken. No `except Exception` of the product can hide it."""

    def __init__(self, kind, detail):
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


class Fault(Enum):
    CRASH = auto()
    ERROR = auto()
    """Before a call it is refused. After one, its reply is lost."""
    STALL = auto()
    SWITCH = auto()


@dataclass(frozen=True)
class VirtualClock(Clock):
    scheduler: object = None

    def real_now(self):
        return self.scheduler.now


class Worker:
    def __init__(self, name, is_far):
        self.name = name
        self.is_far = is_far
        """On another host, so that only its leases' expiry tells of its death."""
        self.turn = threading.Semaphore(0)
        self.is_dead = self.is_done = self.is_stalled = False
        self.wakes_at = 0.0
        self.is_blocked = lambda: False
        self.beats = []


class Scheduler:
    def __init__(self, seed):
        self.seed = seed
        self.random = random.Random(seed)
        self.seconds = 0.0
        """The database's clock, which never goes back."""
        self.skew = 0.0
        self.clock = VirtualClock(scheduler=self)
        self.has_faults = True
        self.current = None
        self.workers = {}
        self.history = []
        self.faults = Counter()
        self._rates = {}
        self._back = threading.Semaphore(0)
        self._failure = None

    @property
    def now(self):
        return START + timedelta(seconds=self.seconds + self.skew)

    @property
    def alive(self):
        return [worker for worker in self.workers.values() if not worker.is_done]

    def note(self, text):
        who = self.current.name if self.current else "-"
        self.history.append(f"{self.now:%d %H:%M:%S} {who} {text}")

    def chance(self, probability):
        return self.random.random() < probability

    def point(self, place, error):
        """Here anything may happen to the running worker. `error` is how the call would fail."""
        worker = self.current
        self.require_life()
        if worker is None or not self.has_faults or not self.chance(self._rate(place)):
            return
        (fault,) = self.random.choices(list(Fault), (3, 3, 2, 2))
        self.note(f"{fault.name} {place}")
        self.faults[fault, place] += 1
        if fault is Fault.ERROR:
            raise error
        worker.is_dead = fault is Fault.CRASH
        self.require_life()
        worker.is_stalled = fault is Fault.STALL
        self.sleep(self.random.choice((40, 200, 1500, 4000)) if worker.is_stalled else 0)
        worker.is_stalled = False

    def require_life(self):
        """Nothing runs after a kill, not even a `finally` block."""
        if self.current and self.current.is_dead:
            raise Crash

    def sleep(self, seconds, while_true=lambda: False):
        worker = self.current
        self.require_life()
        worker.wakes_at, worker.is_blocked = self.seconds + seconds, while_true
        self._back.release()
        worker.turn.acquire()
        self.require_life()

    def start(self, title, work):
        """Begin a process, and run it until it ends or passes the turn."""
        worker = Worker(f"w{len(self.workers) + 1}", self.chance(0.4))
        self.workers[worker.name] = worker

        def run():
            worker.turn.acquire()
            self.note(title)
            try:
                work()
            except Crash:
                pass
            except (PipelineError, OSError) as error:
                self.note(f"ends with {type(error).__name__}")
            except BaseException as error:
                self._failure = self._failure or error
            worker.is_done = True
            self._back.release()

        threading.Thread(target=run, daemon=True).start()
        self._give_turn(worker)

    def run_ready(self):
        """Run workers, in a random order, until all wait for time or for each other."""
        while ready := [w for w in self.alive if w.wakes_at <= self.seconds and not w.is_blocked()]:
            self._give_turn(self.random.choice(ready))

    def pass_time(self, seconds):
        """Workers that are not stalled renew their leases meanwhile."""
        self.seconds += seconds
        for worker in self.alive if seconds >= BEAT_SECONDS else ():
            for beat in () if worker.is_stalled else worker.beats:
                beat()

    def settle(self):
        """Let time pass until every worker has ended."""
        for _ in range(200):
            self.run_ready()
            if not self.alive:
                return
            waits = [w.wakes_at - self.seconds for w in self.alive if w.wakes_at > self.seconds]
            self.pass_time(min(waits, default=31))
        raise Violation("stuck", "workers wait for each other")

    def kill_all(self):
        self._failure = None
        for worker in self.alive:
            worker.is_dead = True
            self._give_turn(worker)

    def _give_turn(self, worker):
        self.current = worker
        worker.turn.release()
        self._back.acquire()
        self.current = None
        if self._failure:
            raise self._failure

    def make_hot(self, places):
        self._rates |= dict.fromkeys(places, 0.8)

    def _rate(self, place):
        if place not in self._rates:
            self._rates[place] = 0.4 if is_hot(self.seed, place) else 0.004
        return self._rates[place]


def is_hot(seed, place):
    """Each schedule has a few places where faults are likely, so that they pile up there."""
    is_delicate = any(word in place for word in ("send", "publish", "take_over", "withdraw"))
    return random.Random(f"{seed} {place}").random() < (0.3 if is_delicate else 0.05)
