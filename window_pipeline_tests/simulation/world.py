"""One schedule: a spell of work under faults, then calm, and then the reckoning."""

import shutil
from functools import partial

from window_pipeline.ledger import firings
from window_pipeline.ledger.copying import State
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.firings import FIRINGS, RESULTS
from window_pipeline.ledger.states import DeliveryState, Status
from window_pipeline.ledger.windows import WINDOWS, awaiting_clock
from window_pipeline.operations import backup_restore
from window_pipeline.operations.reprocess import reprocess
from window_pipeline.reports import status
from window_pipeline.runtime import run_until_idle
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline_tests.simulation.outside import INBOX, Model, Server, payments_in
from window_pipeline_tests.simulation.processes import Runner
from window_pipeline_tests.simulation.projects import Variant
from window_pipeline_tests.simulation.scheduler import Scheduler, Violation
from window_pipeline_tests.simulation.staff import Staff

STEPS = 12
ROUNDS_TO_FINISH = 12


class World:
    def __init__(self, seed, seams, projects, folder):
        self.scheduler = Scheduler(seed)
        self.random = self.scheduler.random
        self.folder = folder
        self.variant = Variant.pick(self.random)
        self.model = Model(needs_approval=self.variant.delivery == "approval")
        self.server = Server(self.scheduler, self.model, self.scheduler.chance(0.6))
        self.staff = Staff(self)
        self.state = State.in_folder(projects.root / ".state")
        self.is_restored = False
        self.in_doubt = {"fault": set(), "export": set(), "restore": set()}
        self._seams = seams
        self._projects = projects
        self._handed_in = []
        self._has_backup = False
        self._latest = self.scheduler.now
        seams.begin(self.scheduler, self.server)

    @property
    def project(self):
        return self._projects[self.variant]

    def pipeline(self):
        return Pipeline(self.project, self.state)

    def read(self, query, *arguments, **equal):
        with self.state.ledger.read() as db:
            return query(db, *arguments, **equal)

    def content_of(self, delivery):
        return self.state.store.path(delivery.blob).read_bytes()

    def run(self):
        self.scheduler.note(str(self.variant))
        self._storm()
        self.scheduler.note("faults stop")
        self.scheduler.has_faults = False
        self._resume_unaided()
        self._finish()

    def _storm(self):
        events = {
            self._hand_in: 5,
            self._tick: 6,
            self._wait: 5,
            self.staff.meddle: 3,
            self.staff.attend_to_one: 2,
            self.server.collect: 0.5,
            self._jump: 0.4,
            self._fill_disk: 0.3,
            self._edit: 0.6,
        }
        plan = self.random.choices(list(events), list(events.values()), k=STEPS)
        # Left to chance, most files would go out only once it is calm.
        plan = [self._hand_in, self._tick, *plan, self._go_to_the_next_close, self._tick]
        if self.scheduler.chance(0.12):
            plan.insert(self.random.randrange(2, STEPS), self._back_up)
            plan += [self._restore, self._tick, self.staff.attend_to_one]
        for event in plan:
            faults = self.scheduler.faults.total()
            event()
            if self.scheduler.chance(0.7):
                self.scheduler.run_ready()
            self._look_at_deliveries()
            if self.scheduler.faults.total() > faults and self.scheduler.chance(0.7):
                self._take_over()

    def _take_over(self):
        """Just long enough after a fault for a lease to run out."""
        self.scheduler.pass_time(35)
        self._tick()
        self.scheduler.run_ready()
        self._look_at_deliveries()

    def _hand_in(self):
        model, chance, how = self.model, self.scheduler.chance, self.variant.deduplication
        if self._handed_in and how != "none" and chance(0.25):
            content = self.random.choice(self._handed_in)
        else:
            ids = model.new_payments(self.random.randint(1, 4), self.random)
            if how == "keys" and chance(0.3):
                ids.append(self.random.choice(list(model.owed)))
            content = model.file_of(ids) + b"BAD,Payee,1,1,n/a,2026-03-10\n" * chance(0.1)
        self._handed_in.append(content)
        names = ("pay.csv", f"pay-{len(self._handed_in)}.csv")
        path = next(path for n in names if (path := f"{INBOX}/{n}") not in self.server.files)
        self.scheduler.note(f"{path} has {[row.split(b',')[0] for row in content.split()[1:]]}")
        self.server.put(path, content)

    def _tick(self):
        def tick():
            pipeline = self.pipeline()
            run_until_idle.tick(pipeline, self.scheduler.clock, Runner(pipeline, self.scheduler))

        self.scheduler.start("tick", tick)

    def _wait(self):
        self.scheduler.pass_time(self.random.choice((5, 35, 35, 600, 1500, 1500)))

    def _jump(self):
        self._latest = max(self._latest, self.scheduler.now)
        self.scheduler.skew += self.random.choice((-4000, -600, -40, 600, 8000, 60_000))
        self.scheduler.note("the clock jumps")

    def _fill_disk(self):
        self.scheduler.note("the disk is full")
        self._seams.full_until = self.scheduler.seconds + self.random.choice((3, 30, 600))

    def _edit(self):
        self.variant = self.variant.changed(self.random)
        self.scheduler.note(str(self.variant))

    def _back_up(self):
        def back_up():
            backup_restore.backup(self.project, self.folder / "backup", self.scheduler.now, "staff")
            self._has_backup = True

        self.scheduler.start("backup", back_up)

    def _restore(self):
        if not self._has_backup:
            return
        self.scheduler.kill_all()
        self.scheduler.pass_time(60)
        # A restore tells old from new by the clock, so the manual has it set right first.
        self.scheduler.skew += max(0, (self._latest - self.scheduler.now).total_seconds())
        if is_lost := self.scheduler.chance(0.7):
            self._seams.disconnect()
            shutil.rmtree(self.project.state_folder)
        self.scheduler.note(f"restore, and the state is {'lost' if is_lost else 'replaced'}")
        restore = partial(backup_restore.restore, self.project, self.folder / "backup")
        restored = restore(self.scheduler.now, "staff", "a reason", replace=True)
        self.is_restored = True
        self.staff.put_back(restored.strays.found)

    def _look_at_deliveries(self):
        for delivery in self.read(DELIVERIES.all):
            if delivery.state is DeliveryState.IN_DOUBT:
                cause = "fault" if delivery.upload else "restore" if self.is_restored else "export"
                self.in_doubt[cause].add(delivery.id)
            elif delivery.delivered_at and not delivery.by_hand:
                for payment, *_ in payments_in(self.content_of(delivery)):
                    if payment not in self.model.paid:
                        raise Violation("lost", f"{payment} is DELIVERED, and the bank lacks it")

    def _run_what_is_due(self):
        for _ in range(ROUNDS_TO_FINISH):
            self.scheduler.settle()
            self._tick()
            self.scheduler.settle()
            if not self.read(firings.unfinished):
                return self._look_at_deliveries()
            self.scheduler.pass_time(31)
        raise Violation("stuck", f"{self.read(firings.unfinished)} never end")

    def _resume_unaided(self):
        """With nobody's help, every firing ends, and no file that is unsent goes unreported."""
        self._run_what_is_due()
        for window in status.overview(self.pipeline(), everything=True):
            unsent = [one["id"] for one in window["deliveries"] if one["state"] != "DELIVERED"]
            is_told = window["problems"] or window["notices"]
            if unsent and not is_told and window["state"] not in ("OPEN", "OPENING"):
                raise Violation("silent", f"status says nothing of {unsent}")

    def _finish(self):
        for _ in range(ROUNDS_TO_FINISH):
            self.server.collect()
            self.staff.release_the_rest()
            for delivery in self.read(DELIVERIES.all):
                if not delivery.delivered_at:
                    self.staff.attend_to(delivery)
                    self.scheduler.settle()
            reports = status.overview(self.pipeline(), everything=True)
            troubled = [window for window in reports if window["problems"]]
            for window in troubled:
                self.staff.do(reprocess, window["id"])
            is_waiting = any(path.startswith(f"{INBOX}/") for path in self.server.files)
            is_open = any(w.accepted for w in self.read(awaiting_clock))
            is_closing = any(window["state"] == "CLOSING" for window in reports)
            if not (
                troubled or is_waiting or is_open or is_closing or self.read(firings.unfinished)
            ):
                return self._reckon()
            if not self.read(firings.unfinished):
                self._go_to_the_next_close()
            self._run_what_is_due()
        raise Violation("stuck", [(w["id"], w["state"], w["problems"]) for w in reports])

    def _go_to_the_next_close(self):
        now, closes = self.scheduler.now, [w.closes_at for w in self.read(WINDOWS.all)]
        ahead = (max([now, *closes]) - now).total_seconds()
        self.scheduler.pass_time(ahead + 1 if ahead else 3600)

    def _reckon(self):
        if unpaid := self.model.unpaid():
            raise Violation("lost", f"{unpaid} never reached the bank")
        errors = [result.error or "" for result in self.read(RESULTS.all)]
        errors += [one.cause.failure or "" for one in self.read(FIRINGS.all, status=Status.FAILED)]
        if bugs := [error for error in errors if "report this bug" in error]:
            raise Violation("bug", bugs[0])
