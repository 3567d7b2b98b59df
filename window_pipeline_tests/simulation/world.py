"""One schedule: a spell of work under faults, then calm, and then the reckoning."""

from collections import Counter
from posixpath import basename

from window_pipeline.channels.files.folders import UploadMode, UploadRules
from window_pipeline.ledger import firings, journal
from window_pipeline.ledger.attention import ITEMS, AttentionKind
from window_pipeline.ledger.decisions import DECLINED_INPUTS, PAUSES
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.firings import FIRINGS, RESULTS
from window_pipeline.ledger.inputs import INPUTS
from window_pipeline.ledger.states import DeliveryState, InputState, Status
from window_pipeline.ledger.windows import WINDOWS, awaiting_clock
from window_pipeline.operations.reprocess import reprocess
from window_pipeline.reports import status
from window_pipeline.reports.attention import open_items
from window_pipeline.runtime import launcher, run_until_idle
from window_pipeline.runtime.attention import of_window
from window_pipeline.runtime.balance import balance_of
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline_tests.simulation.mishaps import Mishaps
from window_pipeline_tests.simulation.model import Model, digest, payments_in
from window_pipeline_tests.simulation.outside import CLIENT, INBOX, Receiver, Server
from window_pipeline_tests.simulation.processes import Runner
from window_pipeline_tests.simulation.projects import Variant
from window_pipeline_tests.simulation.scheduler import Scheduler, Violation
from window_pipeline_tests.simulation.staff import Staff

STEPS = 12
ROUNDS_TO_FINISH = 20

_OF_EVERY_PAYMENT = (AttentionKind.PAUSED, AttentionKind.COPIED_STATE)
_OF_A_WINDOWS_PAYMENTS = (
    AttentionKind.IN_DOUBT,
    AttentionKind.WAITING_FOR_APPROVAL,
    AttentionKind.FAILED,
    AttentionKind.UNFINISHED,
    AttentionKind.UNBALANCED,
    AttentionKind.WITHHELD,
    AttentionKind.DUPLICATES_OF_WITHHELD,
    AttentionKind.FILE_REJECTED,
    AttentionKind.SECOND_COPY,
)


class World:
    def __init__(self, seed, seams, projects, folder, state):
        self.scheduler = Scheduler(seed)
        self.random = self.scheduler.random
        self.folder = folder
        self.variant = Variant.pick(self.random)
        self.model = self.new_model(needs_approval=self.variant.delivery == "approval")
        self.figures = Counter()
        self.server = Server(self.scheduler, self.model, self.scheduler.chance(0.6))
        self.staff = self.new_staff()
        self.mishaps = Mishaps(self)
        self.state = state
        self.is_restored = False
        self.in_doubt = {"fault": set(), "export": set(), "restore": set()}
        self._seams = seams
        self._projects = projects
        self._handed_in = []
        self._latest = self.scheduler.now
        seams.begin(self.scheduler, self.server)

    def new_model(self, needs_approval):
        return Model(needs_approval)

    def new_staff(self):
        return Staff(self)

    @property
    def project(self):
        return self._projects[self.variant]

    @property
    def profile(self):
        return self.project.profile(self.variant.named("payroll"))

    def pipeline(self):
        return Pipeline(self.project, self.state)

    def read(self, query, *arguments, **equal):
        with self.state.ledger.read() as db:
            return query(db, *arguments, **equal)

    def content_of(self, delivery):
        return self.state.store.content(delivery.blob)

    def run(self):
        server = self.server
        self.scheduler.note(f"{self.variant} {server.receiver} {server.rules} {server.clock_error}")
        self._storm()
        self.scheduler.note("faults stop")
        self.scheduler.has_faults = False
        self._resume_unaided()
        self._finish()

    def events(self):
        """Each with its weight."""
        return {
            self._hand_in: 5,
            self.tick: 6,
            self._wait: 5,
            self.staff.meddle: 3,
            self.staff.attend_to_one: 2,
            self.server.collect: 0.5,
            self._jump: 0.4,
            self._fill_disk: 0.3,
            self._edit: 1,
            self.staff.pause_or_resume: 0.6,
            self.staff.dismiss_one: 0.4,
        }

    def plan(self):
        events = self.events()
        plan = self.random.choices(list(events), list(events.values()), k=STEPS)
        # Left to chance, most files would go out only once it is calm.
        plan = [self._hand_in, self.tick, *plan, self._go_to_the_next_close, self.tick]
        if self.variant.delivery == "approval":
            plan += [self.staff.attend_to_one, self._hand_in, self.tick, self.staff.attend_to_one]
        if self.variant.deduplication == "keys" and self.scheduler.chance(0.2):
            # An edit tells only once a later window meets an earlier payment.
            plan += [
                self._rename_the_key,
                self._wait_for_the_next_window,
                self._repeat_one,
                self.tick,
            ]
        # These handle a ledger as a file.
        if self.scheduler.chance(0.25) and self.state.ledger.path:
            first, *later = self.mishaps.pick()
            plan.insert(self.random.randrange(2, STEPS), first)
            plan += [*later, self.tick, self.staff.attend_to_one]
        return plan

    def _storm(self):
        for event in self.plan():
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
        self.tick()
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
            content = model.file_of(ids, b"BAD,Payee,1,1,n/a,2026-03-10\n" if chance(0.1) else b"")
        self._put_in_the_inbox(content)

    def _repeat_one(self):
        old = self.random.choice(list(self.model.owed))
        self._put_in_the_inbox(self.model.file_of([*self.model.new_payments(1, self.random), old]))

    def hand_in_correction(self, ids):
        self.model.correct(ids)
        self._put_in_the_inbox(self.model.file_of(ids))

    def take_what_waits(self):
        self.scheduler.pass_time(1500)
        self.tick()
        self.scheduler.run_ready()

    def _put_in_the_inbox(self, content):
        self._handed_in.append(content)
        names = ("pay.csv", f"pay-{len(self._handed_in)}.csv")
        path = next(path for n in names if (path := f"{INBOX}/{n}") not in self.server.files)
        self.scheduler.note(f"{path} has {[row.split(b',')[0] for row in content.split()[1:]]}")
        is_slow = self.variant.inbox == "settles" and self.scheduler.chance(0.5)
        (self.server.put_slowly if is_slow else self.server.put)(path, content)

    def tick(self, state=None):
        def tick():
            pipeline = Pipeline(self.project, state or self.state)
            run_until_idle.tick(pipeline, self.scheduler.clock, Runner(pipeline, self.scheduler))

        self.scheduler.start("tick of the copy" if state else "tick", tick)

    def _wait(self):
        self.scheduler.pass_time(self.random.choice((5, 35, 35, 600, 1500, 1500)))

    def _jump(self):
        # A jump within a sender's pause would make half a file look settled.
        self.server.finish_uploads()
        self._latest = max(self._latest, self.scheduler.now)
        self.scheduler.skew += self.random.choice((-4000, -600, -40, 600, 8000, 60_000))
        self.scheduler.note("the clock jumps")

    def _fill_disk(self):
        self.scheduler.note("the disk is full")
        self._seams.full_until = self.scheduler.seconds + self.random.choice((3, 30, 600))

    def _edit(self):
        self.variant = self.variant.changed(self.random)
        self.scheduler.note(str(self.variant))

    def _rename_the_key(self):
        if self.variant.key == "paymentId":
            self.variant = self.variant.with_another_key(self.random)
            self.scheduler.note(str(self.variant))

    def _wait_for_the_next_window(self):
        self.scheduler.pass_time(1500)

    def stop_everything(self):
        """Before a restore or an adoption, as the manual says."""
        self.scheduler.kill_all()
        self.staff.notice_declines()
        self.staff.after_restore()
        self.server.finish_uploads()
        self.scheduler.pass_time(60)
        # Both tell old from new by the clock, so that is set right first.
        self.scheduler.skew += max(0, (self._latest - self.scheduler.now).total_seconds())
        self._seams.disconnect()

    def _look_at_deliveries(self):
        self.staff.notice_declines()
        for delivery in self.read(DELIVERIES.all):
            if delivery.state is DeliveryState.IN_DOUBT:
                cause = "fault" if delivery.upload else "restore" if self.is_restored else "export"
                self.in_doubt[cause].add(delivery.id)
            elif (
                delivery.delivered_at
                and not delivery.by_hand
                and delivery.integration_key != CLIENT[1:]
            ):
                for payment, *_ in payments_in(self.content_of(delivery)):
                    if not self.model.has_seen(payment):
                        raise Violation("lost", f"{payment} is DELIVERED, and the bank lacks it")

    def _run_what_is_due(self):
        for _ in range(ROUNDS_TO_FINISH):
            self.scheduler.settle()
            self.tick()
            self.scheduler.settle()
            if not self.read(launcher.not_halted, self.pipeline()):
                return self._look_at_deliveries()
            self.scheduler.pass_time(31)
        raise Violation("stuck", f"{self.read(firings.unfinished)} never end")

    def _resume_unaided(self):
        """With nobody's help, every firing ends, and nobody is left unpaid in silence."""
        self._run_what_is_due()
        for _ in range(ROUNDS_TO_FINISH):
            self._require_items_to_be_current()
            if not (quiet := self._unpaid_and_untold()):
                return
            # They may simply be on their way.
            self._go_to_the_next_close()
            self._run_what_is_due()
        raise Violation("quiet", f"{quiet} are unpaid, and no attention item tells of it")

    def _unpaid_and_untold(self):
        """An item tells of a payment if it is on a window that took it, or stops the profile."""
        items = [
            *open_items(self.pipeline()),
            *(one.item for one in self.read(ITEMS.all) if one.dismissed_at),
        ]
        if any(item.kind in _OF_EVERY_PAYMENT for item in items):
            return []
        windows = {item.window_id for item in items if item.kind in _OF_A_WINDOWS_PAYMENTS}
        repeats = {item.subject for item in items if item.kind is AttentionKind.REPEATED_FILE}
        told, taken = set(), set()
        for one in self.read(INPUTS.all):
            ids = self.model.handed_in.get(one.sha256, ())
            taken.update(ids)
            holders = self.read(journal.with_carriers, [one.window_id])
            told.update(ids if windows.intersection(holders) or str(one.id) in repeats else ())
        if any(item.kind is AttentionKind.FAILED for item in items):
            told.update(self.model.owed.keys() - taken)
        return [payment for payment in self.model.unpaid() if payment not in told]

    def _require_items_to_be_current(self):
        """No change to a window may have missed its attention items."""
        pipeline = self.pipeline()
        open_items(pipeline)
        with self.state.ledger.read() as db:
            stored = {
                one.item.id: one.item for one in ITEMS.all(db) if one.item.kind in of_window.KINDS
            }
            found = {
                one.item.id: one.item
                for window in WINDOWS.all(db)
                for one in of_window.concerns(db, pipeline, balance_of(db, pipeline, window))
            }
            under_way = {firing.window_id for firing in firings.unfinished(db)}
        for item_id in stored.keys() ^ found.keys():
            item = (stored | found)[item_id]
            is_old = self.is_restored and item.kind in (
                AttentionKind.REJECTED,
                AttentionKind.WARNING,
            )
            if item.window_id not in under_way and not is_old:
                raise Violation("quiet" if item_id in found else "stale", item)

    def _mend_the_project(self):
        """As the attention items say."""
        if self.server.receiver is Receiver.DROP_BOX:
            self.server.rules = UploadRules(UploadMode.DIRECT)
        self.variant = self.variant.mended()
        if self.read(PAUSES.all):
            self.staff.resume()

    def _finish(self):
        self._mend_the_project()
        for _ in range(ROUNDS_TO_FINISH):
            self.server.collect()
            self.staff.release_the_rest()
            self.staff.release_corrections()
            for delivery in self.read(DELIVERIES.all):
                if not delivery.delivered_at:
                    self.staff.attend_to(delivery)
                    self.scheduler.settle()
            reports = status.overview(self.pipeline(), everything=True)
            troubled = [window for window in reports if window["problems"]]
            for window in troubled:
                self.staff.do(reprocess, window["id"], latest_config=self.variant.says_former_key)
            is_waiting = self._has_files_to_take()
            is_open = any(w.accepted for w in self.read(awaiting_clock))
            is_closing = any(window["state"] == "CLOSING" for window in reports)
            is_owed = (
                self.read(ITEMS.all, kind=AttentionKind.DUPLICATES_OF_WITHHELD)
                and self.model.lost()
            )
            has_work = troubled or is_owed or is_waiting or is_open or is_closing
            is_busy = has_work or self.read(firings.unfinished)
            if not (is_busy or self._hand_in_the_rest_of_declined_files()):
                return self._reckon()
            if not self.read(firings.unfinished):
                self._go_to_the_next_close()
            self._run_what_is_due()
        raise Violation("stuck", [(w["id"], w["state"], w["problems"]) for w in reports])

    def _hand_in_the_rest_of_declined_files(self):
        """A restored ledger may know that a file was declined, and not which of its records."""
        taken = {one.sha256 for one in self.read(INPUTS.all, state=InputState.TAKEN)}
        files = {one.sha256 for one in self.read(DECLINED_INPUTS.all)} - taken
        if ids := [
            one
            for one in self.model.lost()
            if any(one in self.model.handed_in[file] for file in files)
        ]:
            self.hand_in_correction(ids)
        return bool(ids)

    def _has_files_to_take(self):
        files = {
            (basename(path), digest(content))
            for path, (content, _) in self.server.files.items()
            if path.startswith(f"{INBOX}/")
        }
        if self.variant.inbox == "read-only":
            files -= {(one.name, one.sha256) for one in self.read(INPUTS.all)}
        return bool(files)

    def _go_to_the_next_close(self):
        now, closes = self.scheduler.now, [w.closes_at for w in self.read(WINDOWS.all)]
        ahead = (max([now, *closes]) - now).total_seconds()
        self.scheduler.pass_time(ahead + 1 if ahead else 3600)

    def _reckon(self):
        if lost := self.model.lost():
            raise Violation("lost", f"{lost} never reached the bank")
        self._require_items_to_be_current()
        if quiet := self._unpaid_and_untold():
            raise Violation("quiet", f"{quiet} were declined, and no attention item tells of it")
        errors = [result.error or "" for result in self.read(RESULTS.all)]
        errors += [one.cause.failure or "" for one in self.read(FIRINGS.all, status=Status.FAILED)]
        if bugs := [error for error in errors if "report this bug" in error]:
            raise Violation("bug", bugs[0])
