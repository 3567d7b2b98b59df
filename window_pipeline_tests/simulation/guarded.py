"""Schedules on an encrypted state, whose files need two proven people."""

from collections import defaultdict
from dataclasses import replace

from window_pipeline import ciphers
from window_pipeline.config.roles import Role
from window_pipeline.ledger import people
from window_pipeline.operations import approvals
from window_pipeline.operations.operator import Operator
from window_pipeline.operations.users import add_user
from window_pipeline.reports.audit_chain import chain_faults
from window_pipeline_tests.simulation.scheduler import Violation
from window_pipeline_tests.simulation.staff import Staff
from window_pipeline_tests.simulation.world import World

APPROVERS = ("ann", "bob")
CLERK = "cy"


class ProvenStaff(Staff):
    def __init__(self, world):
        super().__init__(world)
        self._approved_by = defaultdict(set)

    def approve(self, delivery_id, sha256):
        """While faults last, one of them does, and perhaps not for the first time."""
        names = [self._random.choice(APPROVERS)] if self._scheduler.has_faults else APPROVERS
        for name in names:
            self._approved_by[sha256].add(name)
            if len(self._approved_by[sha256]) == len(APPROVERS):
                self._model.approved.add(sha256)
            self._scheduler.start(
                f"{name} approves {delivery_id}",
                lambda name=name: approvals.approve(self.operator(name), delivery_id, [sha256]),
            )

    def operator(self, name=CLERK):
        pipeline = self._world.pipeline()
        (person,) = self._world.read(people.named, name)
        return Operator.of(person, pipeline, self._scheduler.clock, "a reason")


class GuardedWorld(World):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.variant = replace(self.variant, delivery="approval", is_guarded=True)
        pipeline = self.pipeline()
        for name in (*APPROVERS, CLERK):
            add_user(Operator(pipeline, self.scheduler.clock, "admin"), name, Role.APPROVER)

    def new_model(self, needs_approval):
        return super().new_model(needs_approval=True)

    def new_staff(self):
        return ProvenStaff(self)

    def content_of(self, delivery):
        return self.pipeline().store.content(delivery.blob)

    def _reckon(self):
        super()._reckon()
        store = self.state.store
        if plain := [
            one.key for one in store.stored() if not ciphers.key_id_of(store.raw(one.key))
        ]:
            raise Violation("readable", plain)
        if faults := self.read(lambda db: list(chain_faults(db))):
            raise Violation("bug", faults[0])
