"""Schedules in which the bank rejects, books and returns, and says so late, twice or unordered."""

from collections import Counter
from dataclasses import replace

from window_pipeline.actions.answers.payment_rows import Scope
from window_pipeline.errors import WrongStateError
from window_pipeline.ledger.attention import AttentionKind
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.operations import approvals, deliveries
from window_pipeline.operations.answers import confirm, reject
from window_pipeline.operations.reprocess import reprocess
from window_pipeline.operations.reverse import reverse
from window_pipeline.reports import answers
from window_pipeline.reports.audit import audit_state
from window_pipeline_tests.answering import returned
from window_pipeline_tests.bank import acknowledgement, bai2
from window_pipeline_tests.simulation.model import Model, digest, payments_in
from window_pipeline_tests.simulation.outside import CLIENT, INBOX
from window_pipeline_tests.simulation.scheduler import Violation
from window_pipeline_tests.simulation.staff import Staff
from window_pipeline_tests.simulation.world import STEPS, World

MOST_REJECTIONS = 3


def _entries(content):
    return [line for line in content.decode("ascii").splitlines() if line.startswith("6")]


def _is_reversal(content):
    return any(entry[1:3] == "27" for entry in _entries(content))


def _approve_reversal(operator, delivery_id, digests):
    """If its payment has come back meanwhile, they decline it, as the refusal tells them to."""
    try:
        approvals.approve(operator, delivery_id, digests)
    except WrongStateError as error:
        if f"Decline {delivery_id}" not in str(error):
            raise
        approvals.decline(operator, delivery_id, digests)


class AnsweringModel(Model):
    def __init__(self, needs_approval, scheduler, name_of):
        super().__init__(needs_approval)
        self.unsaid = []
        """The answers that the bank has yet to send, each as its kind and text."""
        self.taken = set()
        """The digests of the files that it has accepted."""
        self.returned = set()
        self.rejections = 0
        self.asked_back, self.reversed = set(), Counter()
        self._refused = set()
        self._scheduler, self._name_of = scheduler, name_of

    def receive(self, content):
        """It judges each copy of a file anew."""
        chance, name = self._scheduler.chance, self._name_of(content)
        ids = [payment for payment, *_ in payments_in(content)]
        if _is_reversal(content):
            self._reverse(ids)
        elif (
            self.rejections < MOST_REJECTIONS and digest(content) not in self.taken and chance(0.5)
        ):
            self._scheduler.note(f"the bank rejects {name}")
            self._refused.update(ids)
            self.rejections += 1
            self.unsaid.append(acknowledgement(name, "RJCT FF01"))
            return
        else:
            super().receive(content)
        self.taken.add(digest(content))
        self.unsaid += [acknowledgement(name, "ACCP"), self._statement(content)]
        for payment, entry in zip(ids, _entries(content), strict=True):
            if not _is_reversal(content) and chance(0.2):
                self.returned.add(payment)
                self.unsaid.append(("ach", returned(entry, number=int(entry[87:]))))

    def _reverse(self, ids):
        self.reversed.update(ids)
        for payment in ids:
            if self.reversed[payment] > 1:
                raise Violation("doubled", f"{payment} was reversed twice")
            if payment not in self.asked_back:
                raise Violation("invented", f"nobody asked to reverse {payment}")

    def _statement(self, content):
        """Each payment is booked on its batch's date, under its trace number or its id."""
        day = int(content.decode("ascii").splitlines()[1][73:75])
        sign, code = ("", 165) if _is_reversal(content) else ("-", 455)
        entries = [
            (f"{sign}{cents / 100:.2f}", trace if self._scheduler.chance(0.5) else payment, code)
            for payment, cents, trace in payments_in(content)
        ]
        return bai2(*entries, day=day)

    def has_seen(self, payment):
        return payment in self._refused or super().has_seen(payment)


class AnsweringStaff(Staff):
    def attend_to(self, delivery):
        content, model = self._world.content_of(delivery), self._model
        if delivery.integration_key == CLIENT[1:] or not _is_reversal(content):
            super().attend_to(delivery)
        elif delivery.state is DeliveryState.IN_DOUBT:
            self.do(deliveries.resolve, delivery.id, delivered=digest(content) in model.taken)
        else:
            self.do(_approve_reversal, delivery.id, [digest(content)])

    def ask_about_second_copies(self):
        """They ring the bank, once the last copy has left."""
        for item in self._items():
            if item.kind is AttentionKind.SECOND_COPY:
                for file in self._world.read(DELIVERIES.all, id=item.subject):
                    self.do(confirm if file.blob.sha256 in self._model.taken else reject, file.id)

    def send_a_rejected_file_again(self):
        if files := self._world.read(DELIVERIES.all, state=DeliveryState.REJECTED):
            self.do(reprocess, self._random.choice(files).window_id)

    def reverse_one(self):
        """Perhaps one that is reversed already."""
        if paid := sorted(self._model.paid):
            payment = self._random.choice(paid[:2])
            self._model.asked_back.add(payment)
            self.do(reverse, self._world.profile, f"{self._world.variant.key}={payment}")

    def dismiss_one(self):
        if not any(item.kind is AttentionKind.SECOND_COPY for item in self._items()):
            super().dismiss_one()


class AnswersWorld(World):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        # Two routes give their files the same names, and an answer by name then fits neither.
        delivery = self.variant.delivery.replace("routes", "flush")
        self.variant = replace(self.variant, delivery=delivery, reads_answers=True)
        self._said = []

    def new_model(self, needs_approval):
        return AnsweringModel(needs_approval, self.scheduler, self._name_of)

    def new_staff(self):
        return AnsweringStaff(self)

    def _name_of(self, content):
        files = self.read(DELIVERIES.all)
        return next((one.name for one in files if one.blob.sha256 == digest(content)), "?")

    def events(self):
        return super().events() | {
            self._answer: 8,
            self.staff.send_a_rejected_file_again: 3,
            self.staff.ask_about_second_copies: 1,
            self.staff.reverse_one: 3,
        }

    def plan(self):
        events = self.events()
        plan = self.random.choices(list(events), list(events.values()), k=STEPS)
        closing = [self._go_to_the_next_close, self.tick, self.staff.attend_to_one, self.tick]
        after = [self._answer, self.staff.send_a_rejected_file_again, self.staff.reverse_one]
        first = [self._hand_in, self.tick, self._hand_in]
        return [*first, *closing, *plan[:6], *after, *closing, *plan[6:], *after, *closing]

    def _edit(self):
        changed = self.variant.changed(self.random)
        self.variant = replace(changed, key="paymentId", says_former_key=False)
        self.scheduler.note(str(self.variant))

    def _answer(self):
        unsaid = self.model.unsaid
        self.random.shuffle(unsaid)
        for _ in range(self.random.randint(0, len(unsaid))):
            self._say(*unsaid.pop())
        if self._said and self.scheduler.chance(0.4):
            kind, text = self.random.choice(self._said)
            # With other bytes, so that the file itself is no repeat.
            self._say(kind, text + "\n")
        self.take_what_waits()

    def _say(self, kind, text):
        self._said.append((kind, text))
        self.scheduler.note(f"the bank says {text!r}")
        self.server.put(f"{INBOX}/answer-{len(self._said)}.{kind}", text.encode())

    def _run_what_is_due(self):
        """Once it is calm, the bank says all that it has to say."""
        super()._run_what_is_due()
        while self.model.unsaid:
            self._say(*self.model.unsaid.pop())

    def _has_files_to_take(self):
        self.staff.ask_about_second_copies()
        self.scheduler.settle()
        is_rejected = self.read(DELIVERIES.all, state=DeliveryState.REJECTED)
        return bool(self.model.unsaid or is_rejected) or super()._has_files_to_take()

    def _reckon(self):
        super()._reckon()
        model, pipeline = self.model, self.pipeline()
        ours = Counter(
            (row["key"] and row["key"].partition("=")[2], row["isReversal"], standing)
            for standing in ("settled", "returned", "outstanding")
            for row in answers.payments(pipeline, standing, Scope())
        )
        its = Counter(
            [
                *(
                    (one, False, "returned" if one in model.returned else "settled")
                    for one in model.paid
                ),
                *((one, True, "settled") for one in model.reversed),
            ]
        )
        if self.variant.deduplication == "none":
            # Without a key, a row does not name its payment.
            ours, its = (Counter(row[1:] for row in one.elements()) for one in (ours, its))
        if ours != its:
            raise Violation("misbooked", f"we have {ours - its}, and the bank {its - ours}")
        if findings := audit_state(pipeline).findings:
            raise Violation("bug", findings[0])
        self.figures.update(returned=len(model.returned), reversed=len(model.reversed))
        self.figures.update(rejected=model.rejections)
