"""`pause` and `resume`: stop all that a profile takes and sends, and let it go on."""

from __future__ import annotations

from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Kind
from window_pipeline.errors import WrongStateError
from window_pipeline.ledger import decisions
from window_pipeline.ledger.decisions import PAUSES
from window_pipeline.operations.operator import Operator
from window_pipeline.runtime.attention import of_project
from window_pipeline.runtime.halts import describe_pause


def pause(operator: Operator, profile: Profile) -> None:
    """Once this returns, no further file is committed to being published."""
    pipeline, now = operator.pipeline, operator.clock.now()
    key = pipeline.key_of(profile)
    with pipeline.ledger.write() as db:
        if earlier := PAUSES.last(db, id=key):
            raise WrongStateError(f"It is paused already. {describe_pause(pipeline, earlier)}")
        # With a history, a careless rename is refused, and so cannot slip out of the pause.
        pipeline.ids.remember(db, [(Kind.PROFILE, profile.id)])
        PAUSES.add(db, id=key, at=now, who=operator.who, reason=operator.reason)
        operator.record_on_state(db, key, "pause")
    of_project.announce(pipeline, {key: profile}, now)


def resume(operator: Operator, profile: Profile) -> None:
    """What fell due meanwhile is run by the next `tick`, or by the daemon."""
    pipeline = operator.pipeline
    key = pipeline.key_of(profile)
    with pipeline.ledger.write() as db:
        if not PAUSES.last(db, id=key):
            raise WrongStateError(f"Profile {profile.id!r} is not paused.")
        decisions.end_pause(db, key)
        operator.record_on_state(db, key, "resume")
    of_project.announce(pipeline, {key: profile}, operator.clock.now())
