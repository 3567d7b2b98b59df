"""The people who run the product. They do what the manual says, and the bank tells the truth."""

import re
import shlex
from functools import partial
from posixpath import basename

from window_pipeline.config.action import Condition
from window_pipeline.ledger import holds
from window_pipeline.ledger.attention import AttentionKind
from window_pipeline.ledger.decisions import PAUSES
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.inputs import INPUTS
from window_pipeline.ledger.states import DeliveryState, HoldState
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.operations import approvals, deliveries, duplicates, pause, windows
from window_pipeline.operations.dismiss import dismiss
from window_pipeline.operations.operator import Operator
from window_pipeline.operations.reprocess import reprocess
from window_pipeline.reports.attention import open_items
from window_pipeline_tests.simulation.model import digest, payments_in
from window_pipeline_tests.simulation.outside import CLIENT, INBOX
from window_pipeline_tests.simulation.processes import Runner


class Staff:
    def __init__(self, world):
        self._world = world
        self._scheduler = world.scheduler
        self._random = world.scheduler.random
        self._model = world.model
        self._sent_again = []
        self._to_decline = {}
        """The payments of each file that they mean to decline, by its delivery's id and digest."""
        self._corrections = {}
        self._resumes_begun = self._resumes_ended = 0

    def do(self, operation, *arguments, **options):
        """One command, in a process of its own."""
        named = [argument for argument in arguments if isinstance(argument, str)]
        self._scheduler.start(
            f"{operation.__name__} {named} {options}",
            lambda: operation(self.operator(), *arguments, **options),
        )

    def meddle(self):
        """Any command, at any time, whether or not it fits."""
        pick, world = self._random.choice, self._world
        if not (stored := world.read(WINDOWS.all, profile_key="payroll")):
            return
        window = pick([stored[-1], pick(stored)])
        profile = world.profile
        earlier = f"{profile.id}_20260302T07{'10' if world.variant.is_edited else '00'}00Z"
        pick(
            [
                partial(self.do, windows.close, window.id),
                partial(self.do, windows.trigger, window.id),
                partial(self.do, windows.trigger, window.id),
                partial(self.do, windows.run, profile, pick([None, window.id, earlier])),
                partial(self.do, reprocess, window.id, latest_config=pick([True, False])),
                partial(self.do, _materialize, profile, window.opens_at),
            ]
        )()

    def pause_or_resume(self):
        if self._world.read(PAUSES.all):
            self.resume()
        else:
            self.do(self._pause)

    def resume(self):
        self._model.during_pause = None
        self._resumes_begun += 1
        self.do(self._resume)

    def _pause(self, operator):
        profile = self._world.profile
        begun, is_alone = self._resumes_begun, self._resumes_begun == self._resumes_ended
        pause.pause(operator, profile)
        if is_alone and begun == self._resumes_begun:
            under_way = [
                d for d in self._world.read(DELIVERIES.all) if d.state is not DeliveryState.PENDING
            ]
            self._model.during_pause = {delivery.blob.sha256 for delivery in under_way}

    def _resume(self, operator):
        try:
            pause.resume(operator, self._world.profile)
        finally:
            self._resumes_ended += 1

    def dismiss_one(self):
        """Any but one that tells them what to release."""
        items = [
            item for item in self._items() if item.kind is not AttentionKind.DUPLICATES_OF_WITHHELD
        ]
        if items:
            self.do(dismiss, [self._random.choice(items).id])

    def release_corrections(self):
        """They run the command that the item gives."""
        for item in self._items():
            if item.kind is AttentionKind.DUPLICATES_OF_WITHHELD:
                words = shlex.split(item.message.partition("window-pipeline release ")[2])
                lines = [int(line) for line in re.findall(r"--line (\d+)", item.message)]
                self.do(duplicates.release, words[0], words[2], lines)
                self._scheduler.settle()

    def _items(self):
        return open_items(self._world.pipeline())

    def attend_to_one(self):
        unsent = [d for d in self._world.read(DELIVERIES.all) if not d.delivered_at]
        if unsent:
            self.attend_to(self._random.choice(unsent))

    def attend_to(self, delivery):
        world, model, is_calm = self._world, self._model, not self._scheduler.has_faults
        content = world.content_of(delivery)
        if delivery.integration_key == CLIENT[1:]:
            if delivery.state is DeliveryState.IN_DOUBT:
                self.do(
                    deliveries.resolve, delivery.id, delivered=digest(content) in model.confirmed
                )
            return
        versions = [(payment, cents) for payment, cents, _ in payments_in(content)]
        ids = [payment for payment, _ in versions]
        unpaid = [payment for payment in ids if payment not in model.paid]
        if delivery in world.read(holds.waiting, delivery.window_id):
            self._judge(delivery, versions)
        elif delivery.state is not DeliveryState.IN_DOUBT:
            if not is_calm and self._scheduler.chance(0.5):
                self.do(_export, delivery.id, world.folder)
            elif not is_calm and unpaid == ids:
                self.do(deliveries.resolve, delivery.id, delivered=False)
        elif unpaid != ids and any(model.is_declined(*version) for version in versions):
            # A restore forgot the decline. What the bank has came in another file.
            self._judge(delivery, versions)
        elif not unpaid or unpaid == ids:
            self.do(deliveries.resolve, delivery.id, delivered=not unpaid)
        elif is_calm:
            self.do(deliveries.resolve, delivery.id, delivered=True)
            unpaid = [
                one
                for one, cents in versions
                if one in unpaid and (one, cents) not in model.declined
            ]
            self._sent_again.append(f"rest-{len(self._scheduler.history)}.csv")
            world.server.put(f"{INBOX}/{self._sent_again[-1]}", model.file_of(unpaid))

    def release_the_rest(self):
        """After a restore, the bank may have only part of a file. The rest is handed in again."""
        for taken in self._world.read(INPUTS.all):
            if taken.name in self._sent_again:
                self._sent_again.remove(taken.name)
                if taken.duplicates:
                    self.do(duplicates.release, taken.window_id, taken.name, ())

    def put_back(self, strays):
        server = self._world.server
        for number, stray in enumerate(strays):
            path = stray["location"].split()[0]
            target = f"{INBOX}/back-{number}-{basename(path)}"
            if self._scheduler.chance(0.5):
                server.files[target] = server.files.pop(path)
            else:
                server.put(target, server.files[path][0])

    def _judge(self, delivery, versions):
        """They do not look at a file's history, unless a restore has warned them."""
        model, chance, file = (
            self._model,
            self._scheduler.chance,
            (delivery.id, delivery.blob.sha256),
        )
        was_declined = self._world.is_restored and any(
            (one, cents) in model.declined or cents != model.owed[one] for one, cents in versions
        )
        is_new = file not in self._to_decline and file[1] not in model.approved
        if was_declined or (is_new and self._scheduler.has_faults and chance(0.35)):
            self._to_decline[file] = versions
        if file not in self._to_decline:
            self.approve(*file)
            return
        if is_new:
            own = [
                one for one, cents in versions if model.owed[one] == cents and one not in model.paid
            ]
            is_early = own and chance(0.3) and self._scheduler.has_faults
            if is_early:
                self._world.hand_in_correction(own)
                self._world.take_what_waits()
            self._corrections[file] = own if not is_early and chance(0.7) else []
        self.do(approvals.decline, delivery.id, [file[1]])
        self.notice_declines()

    def approve(self, delivery_id, sha256):
        self._model.approved.add(sha256)
        self.do(approvals.approve, delivery_id, [sha256])

    def notice_declines(self):
        """A decline counts once it is in the ledger, even if its command has not said so."""
        done = {hold.id for hold in self._world.read(HOLDS.all, state=HoldState.DECLINED)}
        for file in [file for file in self._to_decline if file[0] in done]:
            self._model.declined.update(self._to_decline.pop(file))
            if ids := self._corrections.pop(file, None):
                self._world.hand_in_correction(ids)

    def after_restore(self):
        """The restored ledger gives its ids to other files, and may not know of a pause."""
        self._to_decline.clear()
        self._model.during_pause = None

    def operator(self):
        return Operator(self._world.pipeline(), self._scheduler.clock, "staff", "a reason")


def _materialize(operator, profile, opens_at):
    runner = Runner(operator.pipeline, operator.clock.scheduler)
    runner.carry(profile, Condition.ON_CLOSING, opens_at)


def _export(operator, delivery_id, folder):
    target = folder / f"export-{len(operator.clock.scheduler.history)}"
    deliveries.export(operator, delivery_id, target)
    target.unlink()
