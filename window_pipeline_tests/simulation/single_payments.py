"""Schedules in which payments are dated ahead, pulled and replaced, at any moment."""

from dataclasses import replace
from datetime import date, timedelta

from window_pipeline.ledger import journal
from window_pipeline.ledger.inputs import INPUTS
from window_pipeline.operations.cancel import cancel
from window_pipeline.reports.audit import audit_state
from window_pipeline.reports.trace import trace_records
from window_pipeline_tests.simulation.model import Model, payments_in
from window_pipeline_tests.simulation.scheduler import Violation
from window_pipeline_tests.simulation.world import STEPS, World

# Tuesday to Thursday. Work begins on Monday, and a payment may go one day before its date.
DATES = [date(2026, 3, day) for day in (3, 3, 4, 5)]
DAY = timedelta(days=1)


class DatedModel(Model):
    def __init__(self, needs_approval, today):
        super().__init__(needs_approval)
        self.cancelled = set()
        """Each as its id and cents. Those of a cancelled file count as declined."""
        self.arrived = set()
        self._today = today

    def new_payments(self, count, random):
        ids = super().new_payments(count, random)
        self.dates |= {one: random.choice(DATES) for one in ids}
        return ids

    def is_declined(self, payment, cents):
        return (payment, cents) in self.cancelled or super().is_declined(payment, cents)

    def has_one_version(self, payment):
        return sum(one == payment for (one, _), files in self._files_with.items() if files) == 1

    def take_back(self, version, *, with_its_file):
        (self.declined if with_its_file else self.cancelled).add(version)
        if version in self.arrived and self.is_declined(*version):
            raise Violation("overruled", f"{version} is paid, and counts as cancelled")

    def receive(self, content):
        super().receive(content)
        for payment, cents, _ in payments_in(content):
            self.arrived.add((payment, cents))
            if self._today() < self.dates[payment] - DAY:
                raise Violation("early", f"{payment} is for {self.dates[payment]}")

    def unpaid(self):
        """What was taken back on purpose needs no attention item."""
        return [one for one in super().unpaid() if (one, self.owed[one]) not in self.cancelled]


class SinglePaymentsWorld(World):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.variant = replace(self.variant, holds=True)
        self._pulled = set()
        self._asked = []
        """For each `cancel`, its payments, and its process."""

    def new_model(self, needs_approval):
        return DatedModel(needs_approval, lambda: max(self._latest, self.scheduler.now).date())

    def events(self):
        more = {self._pull_a_payment: 5, self._pull_a_file: 2.5, self._sleep_a_night: 1.5}
        return super().events() | more

    def plan(self):
        events = self.events()
        plan = self.random.choices(list(events), list(events.values()), k=STEPS + 4)
        closing = [self._go_to_the_next_close, self.tick, self._pull_a_payment]
        first = [self._hand_in, self._hand_in, self.tick]
        return [*first, *plan[:8], *closing, *plan[8:], self._sleep_a_night, *closing]

    def _edit(self):
        self.variant = replace(
            self.variant.changed(self.random), key="paymentId", says_former_key=False
        )
        self.scheduler.note(str(self.variant))

    def _sleep_a_night(self):
        self.scheduler.pass_time(86_400)
        self.tick()

    def _pull_a_payment(self):
        model = self.model
        if not (ids := [one for one in model.owed if model.has_one_version(one)]):
            return
        unpaid = [one for one in ids if one not in model.paid]
        payment = self.random.choice(unpaid if unpaid and self.scheduler.chance(0.8) else ids)
        self._ask([payment], f"paymentId={payment}", None, (payment, model.owed[payment]))

    def _pull_a_file(self):
        if taken := [one for one in self.read(INPUTS.all) if one.sha256 in self.model.handed_in]:
            file = self.random.choice(taken)
            self._ask(sorted(self.model.handed_in[file.sha256]), None, f"{file.name}#{file.id}")

    def _ask(self, ids, records, file, version=None):
        def run():
            profile = self.profile
            outcome = cancel(self.staff.operator(), profile, records, file)
            self.scheduler.note(" ".join([*outcome.done(), *outcome.too_late()]))
            self.figures.update(cancelled=len(outcome.cancelled), remade=len(outcome.remade))
            self.figures.update({"too late": len(outcome.sent)})
            # The command's own word counts, whatever the ledger says later.
            if version and (outcome.cancelled or outcome.barred):
                self.model.take_back(version, with_its_file=False)
            if version and outcome.sent:
                ids.clear()

        before = set(self.scheduler.alive)
        self.scheduler.start(f"cancel {records or file}", run)
        self._asked.append((ids, [one for one in self.scheduler.alive if one not in before]))

    def _look_at_deliveries(self):
        """A command that crashed has said nothing, so they ask `trace`."""
        super()._look_at_deliveries()
        ended = [one for one in self._asked if all(worker.is_done for worker in one[1])]
        self._asked = [one for one in self._asked if one not in ended]
        gone = [
            version for ids, _ in ended for payment in ids for version in self._cancelled(payment)
        ]
        busy = {payment for ids, _ in self._asked for payment in ids}
        self._pulled.update(one for one, _ in gone)
        self._replace(sorted({one for one, cents in gone if self._is_owed(one, cents)} - busy))

    def _cancelled(self, payment):
        profile = self.profile
        for story in list(trace_records(self.pipeline(), profile, "paymentId", payment)):
            if (entry := story["journal"]) and entry["kind"] == "CANCELLED":
                version = payment, int(story["record"]["amount"].replace(".", ""))
                self.model.take_back(version, with_its_file=entry["why"] == "FILE")
                yield version

    def _is_owed(self, payment, cents):
        model = self.model
        return (
            model.owed[payment] == cents
            and model.is_declined(payment, cents)
            and payment not in model.paid
        )

    def _replace(self, ids):
        """With other amounts, or some of a file's payments as they were; or not at all."""
        model = self.model
        if not ids or self.scheduler.chance(0.3):
            return
        kept = [
            one
            for one in ids
            if (one, model.owed[one]) not in model.cancelled and self.scheduler.chance(0.5)
        ]
        model.declined -= {(one, model.owed[one]) for one in kept}
        model.correct([one for one in ids if one not in kept])
        self.figures.update(replaced=len(ids))
        self._put_in_the_inbox(model.file_of([*ids, *model.new_payments(1, self.random)]))

    def _unpaid_and_untold(self):
        model = self.model
        pulled = {one for one in self._pulled if (one, model.owed[one]) in model.declined}
        return [one for one in super()._unpaid_and_untold() if one not in pulled]

    def _resume_unaided(self):
        self.scheduler.settle()
        while self.scheduler.now.date() < max(DATES) - DAY:
            self.scheduler.pass_time(86_400)
        super()._resume_unaided()

    def _has_files_to_take(self):
        """Or records that the next close is to take on."""
        return super()._has_files_to_take() or bool(self.read(journal.still_waiting))

    def _reckon(self):
        super()._reckon()
        self.figures.update(waited=len(self.read(journal.ENTRIES.all, kind="CARRIED")))
        if findings := audit_state(self.pipeline()).findings:
            raise Violation("bug", findings[0])
