from collections import Counter

import pytest

from window_pipeline.actions.deliver import approval_holds
from window_pipeline.actions.ingest import commit
from window_pipeline.channels.files.folder_channel import FolderChannel
from window_pipeline.ledger import deliveries, restores
from window_pipeline.ledger.leases import Lease
from window_pipeline_tests.simulation.scheduler import Fault
from window_pipeline_tests.simulation.simulator import simulator

SCHEDULES = 200
REPLAY = "python -m window_pipeline_tests.simulation.simulator"


@pytest.fixture(scope="module")
def run():
    with simulator() as run:
        yield run


def test_nothing_is_lost_or_doubled_whatever_fails(run):
    faults, figures = Counter(), Counter()
    for seed in range(SCHEDULES):
        verdict = run(seed)
        assert verdict.violation is None, f"To see it: {REPLAY} {seed}"
        faults += verdict.faults
        figures += verdict.figures
    crashed = {place for fault, place in faults if fault is Fault.CRASH}
    calls = ("commit in ingest", "commit in _commit", "rename in claim", "rename in publish")
    assert {f"{side} {call}" for side in ("before", "after") for call in calls} <= crashed
    assert {fault for fault, _ in faults} == set(Fault)
    assert figures["in doubt by fault"] and figures["in doubt by restore"]


@pytest.mark.parametrize("seed", [898, 2087])
def test_a_file_as_new_as_the_backup_that_knows_it_is_not_put_back(run, seed):
    verdict = run(seed)
    assert verdict.violation is None and verdict.figures["restores"]


def without_the_fence(patch):
    patch.setattr(Lease, "fence", lambda *_: None)


def without_the_intent_record(patch):
    patch.setattr(deliveries, "record_intent", lambda _db, seen, _token: seen)


def without_the_content_check(patch):
    patch.setattr(commit, "split_repeats", lambda _pipeline, _key, _rule, files, _now: (files, []))


def without_the_withdrawal(patch):
    def only_look(channel, name, token):
        return channel.exists(f".{token}.part")

    patch.setattr(FolderChannel, "withdraw", only_look)


def without_the_doubt_after_a_restore(patch):
    patch.setattr(restores, "doubt_over", lambda *_: None)


def without_the_hold(patch):
    patch.setattr(approval_holds, "why_held", lambda *_: None)


@pytest.mark.parametrize(
    ("remove", "first_seed", "kind"),
    [
        (without_the_fence, 6, "bug"),
        (without_the_intent_record, 55, "doubled"),
        (without_the_content_check, 39, "doubled"),
        (without_the_withdrawal, 5, "doubled"),
        (without_the_doubt_after_a_restore, 146, "doubled"),
        (without_the_hold, 5, "unapproved"),
    ],
)
def test_a_removed_protection_is_caught_and_the_seed_replays(run, remove, first_seed, kind):
    """The search begins at a seed that is known to tell, and goes on if the product has changed."""
    with pytest.MonkeyPatch.context() as patch:
        remove(patch)
        verdicts = map(run, range(first_seed, first_seed + 2000))
        caught = next((v for v in verdicts if v.violation and v.violation.kind == kind), None)
        assert caught
        again = run(caught.seed)
    assert (again.history, str(again.violation)) == (caught.history, str(caught.violation))
    assert run(caught.seed).violation is None
