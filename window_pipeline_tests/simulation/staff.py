"""The people who run the product. They do what the manual says, and the bank tells the truth."""

import hashlib
from functools import partial
from posixpath import basename

from window_pipeline.config.action import Condition
from window_pipeline.ledger import holds
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.inputs import INPUTS
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.operations import approvals, deliveries, duplicates, windows
from window_pipeline.operations.operator import Operator
from window_pipeline.operations.reprocess import reprocess
from window_pipeline_tests.simulation.outside import INBOX, payments_in
from window_pipeline_tests.simulation.processes import Runner


class Staff:
    def __init__(self, world):
        self._world = world
        self._scheduler = world.scheduler
        self._random = world.scheduler.random
        self._model = world.model
        self._sent_again = []

    def do(self, operation, *arguments, **options):
        """One command, in a process of its own."""
        named = [argument for argument in arguments if isinstance(argument, str)]
        self._scheduler.start(
            f"{operation.__name__} {named} {options}",
            lambda: operation(self._operator(), *arguments, **options),
        )

    def meddle(self):
        """Any command, at any time, whether or not it fits."""
        pick, world = self._random.choice, self._world
        if not (stored := world.read(WINDOWS.all)):
            return
        window = pick([stored[-1], pick(stored)])
        (profile,) = world.project.profiles.values()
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

    def attend_to_one(self):
        unsent = [d for d in self._world.read(DELIVERIES.all) if not d.delivered_at]
        if unsent:
            self.attend_to(self._random.choice(unsent))

    def attend_to(self, delivery):
        world, model, is_calm = self._world, self._model, not self._scheduler.has_faults
        content = world.content_of(delivery)
        ids = [payment for payment, *_ in payments_in(content)]
        unpaid = [payment for payment in ids if payment not in model.paid]
        if delivery in world.read(holds.waiting, delivery.window_id):
            self._judge(delivery, content, ids)
        elif delivery.state is not DeliveryState.IN_DOUBT:
            if not is_calm and self._scheduler.chance(0.5):
                self.do(_export, delivery.id, world.folder)
            elif not is_calm and unpaid == ids:
                self.do(deliveries.resolve, delivery.id, delivered=False)
        elif not unpaid or unpaid == ids:
            self.do(deliveries.resolve, delivery.id, delivered=not unpaid)
        elif is_calm:
            self.do(deliveries.resolve, delivery.id, delivered=True)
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

    def _judge(self, delivery, content, ids):
        digest = hashlib.sha256(content).hexdigest()
        if self._scheduler.has_faults and self._scheduler.chance(0.2):
            self._model.declined.update(ids)
            self.do(approvals.decline, delivery.id, [digest])
        else:
            self._model.approved.add(digest)
            self.do(approvals.approve, delivery.id, [digest])

    def _operator(self):
        return Operator(self._world.pipeline(), self._scheduler.clock, "staff", "a reason")


def _materialize(operator, profile, opens_at):
    runner = Runner(operator.pipeline, operator.clock.scheduler)
    runner.carry(profile, Condition.ON_CLOSING, opens_at)


def _export(operator, delivery_id, folder):
    target = folder / f"export-{len(operator.clock.scheduler.history)}"
    deliveries.export(operator, delivery_id, target)
    target.unlink()
