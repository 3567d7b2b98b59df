from collections import Counter

import pytest

from window_pipeline.actions.deliver import approval_holds
from window_pipeline.actions.ingest import commit, field_matching, repeated_files
from window_pipeline.actions.ingest.comparison import Comparison
from window_pipeline.actions.ingest.settling import Watch
from window_pipeline.channels.files.folder_channel import FolderChannel
from window_pipeline.errors import TransientError
from window_pipeline.ledger import deliveries, restores
from window_pipeline.ledger.leases import Lease
from window_pipeline.runtime import chain
from window_pipeline.runtime.approvers import Approvals
from window_pipeline.runtime.attention import of_window
from window_pipeline.runtime.halts import Halts
from window_pipeline.runtime.identity import copies
from window_pipeline.runtime.journal import holding
from window_pipeline.runtime.journal.positions import positions_of
from window_pipeline_tests.simulation.compaction import STEPS_OF_UPKEEP
from window_pipeline_tests.simulation.scheduler import Fault, is_hot
from window_pipeline_tests.simulation.simulator import (
    ANSWERS,
    COMPACTION,
    GUARDED,
    SINGLE_PAYMENTS,
    simulator,
)

SCHEDULES = 120
REPLAY = "python -m window_pipeline_tests.simulation.simulator"


@pytest.fixture
def run():
    with simulator() as run:
        yield run


def test_nothing_is_lost_or_doubled_whatever_fails(run):
    calls = ("commit in ingest", "commit in dispatch", "rename in claim", "rename in publish")
    crashes = {(Fault.CRASH, f"{side} {call}") for side in ("before", "after") for call in calls}
    faults, figures = Counter(), Counter()
    for seed in range(30 * SCHEDULES):
        # It goes on with the seeds that are likely to have a crash which has not happened yet.
        if seed >= SCHEDULES and not any(is_hot(seed, at) for _, at in crashes - faults.keys()):
            continue
        verdict = run(seed)
        assert verdict.violation is None, f"To see it: {REPLAY} {seed}"
        faults += verdict.faults
        figures += verdict.figures
    assert crashes <= faults.keys()
    assert {fault for fault, _ in faults} == set(Fault)
    assert figures["in doubt by fault"] and figures["in doubt by restore"]


def test_compaction_and_the_register_crash_at_every_step(run):
    missing = {(Fault.CRASH, place) for place in STEPS_OF_UPKEEP}
    for seed in range(COMPACTION, COMPACTION + SCHEDULES):
        verdict = run(seed)
        assert verdict.violation is None, f"To see it: {REPLAY} {seed}"
        if not (missing := missing - verdict.faults.keys()):
            break
    assert not missing


def test_nothing_cancelled_is_paid_nothing_goes_early_and_nothing_waits_for_ever(run):
    figures = Counter()
    for seed in range(SINGLE_PAYMENTS, SINGLE_PAYMENTS + SCHEDULES // 6):
        verdict = run(seed)
        assert verdict.violation is None, f"To see it: {REPLAY} {seed}"
        figures += verdict.figures
    assert {"cancelled", "too late", "remade", "replaced", "waited"} <= figures.keys()


def test_our_books_end_as_the_banks_and_a_rejected_file_goes_again_once(run):
    figures = Counter()
    for seed in range(ANSWERS, ANSWERS + SCHEDULES // 8):
        verdict = run(seed)
        assert verdict.violation is None, f"To see it: {REPLAY} {seed}"
        figures += verdict.figures
    assert {"rejected", "returned", "reversed"} <= figures.keys()


def test_no_file_goes_on_one_approval_and_the_state_stays_encrypted_and_signed(run):
    verdicts = [run(seed) for seed in range(GUARDED, GUARDED + SCHEDULES // 10)]
    assert [(one.seed, one.violation) for one in verdicts if one.violation] == []
    assert sum(one.figures["restores"] for one in verdicts) > 0


def without_the_second_approver(patch):
    patch.setattr(Approvals, "is_complete", True)


def without_the_heed_of_a_rejection(patch):
    patch.setattr(deliveries, "mark_rejected", lambda _db, file: file)


def without_the_heed_of_cancellations(patch):
    def only_waiting(store, entries):
        return positions_of(store, (one for one in entries if one.kind != "CANCELLED"))

    patch.setattr(holding, "positions_of", only_waiting)


def without_the_wait_for_a_date(patch):
    patch.setattr(holding, "_due_days", lambda *_: None)


def without_the_taking_on(patch):
    patch.setattr(chain, "carry_in", lambda _db, _pipeline, window, _now: window)


def without_the_fence(patch):
    patch.setattr(Lease, "fence", lambda *_: None)


def without_the_intent_record(patch):
    patch.setattr(deliveries, "record_intent", lambda _db, seen, *_: seen)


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


def without_doubt_of_the_receiver(patch):
    """Every server is trusted to leave an upload alone, so one that has vanished is made again."""

    def upload(channel, source, name, token, keep_days, begun):
        path = channel._upload_path(name, token)
        channel._folders.upload(source, path)
        if channel._folders.entry(path) is None:
            raise TransientError("The upload is not as it was written.")
        return token

    patch.setattr(FolderChannel, "exposure", lambda *_: None)
    patch.setattr(FolderChannel, "upload_telling", upload)
    patch.setattr(
        FolderChannel, "_is_direct", property(lambda _: False, lambda *_: None), raising=False
    )


def without_the_check_of_the_history(patch):
    def blindly(old, new, keys, *_):
        return Comparison(tuple(keys or new.names), tuple(new.names))

    patch.setattr(field_matching, "comparison_of", blindly)


def without_the_halt_of_a_copy(patch):
    patch.setattr(copies, "why_halted", lambda *_: None)


def without_the_memory_of_declined_files(patch):
    patch.setattr(repeated_files, "_declined_before", lambda *_: None)


def without_the_pause(patch):
    patch.setattr(Halts, "why", lambda halts, _key: halts.of_state)


def without_the_item_of_a_waiting_file(patch):
    patch.setattr(of_window._Finder, "of_deliveries", lambda _: ())


def without_the_wait_for_a_slow_sender(patch):
    patch.setattr(Watch, "seconds_left", lambda *_: 0)


@pytest.mark.parametrize(
    ("remove", "first_seed", "kind"),
    [
        (without_the_fence, 84, "bug"),
        (without_the_intent_record, 57, "doubled"),
        (without_the_content_check, 129, "doubled"),
        (without_the_withdrawal, 934, "doubled"),
        (without_the_doubt_after_a_restore, 201, "doubled"),
        (without_the_hold, 5, "unapproved"),
        (without_doubt_of_the_receiver, 19, "doubled"),
        (without_the_check_of_the_history, 73, "doubled"),
        (without_the_halt_of_a_copy, 9, "doubled"),
        (without_the_memory_of_declined_files, 105, "overruled"),
        (without_the_pause, 6, "overruled"),
        (without_the_item_of_a_waiting_file, 17, "quiet"),
        (without_the_wait_for_a_slow_sender, 44, "torn"),
        (without_the_heed_of_cancellations, SINGLE_PAYMENTS, "overruled"),
        (without_the_wait_for_a_date, SINGLE_PAYMENTS + 1, "early"),
        (without_the_taking_on, SINGLE_PAYMENTS + 1, "quiet"),
        (without_the_heed_of_a_rejection, ANSWERS, "quiet"),
        (without_the_second_approver, GUARDED, "unapproved"),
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


def test_schedules_on_a_postgresql_ledger(postgres_server):
    with simulator(postgres_server) as run:
        verdicts = [run(seed) for seed in (0, 1, 2, SINGLE_PAYMENTS, SINGLE_PAYMENTS + 1, ANSWERS)]
    assert [verdict.violation for verdict in verdicts] == [None] * 6
    assert sum(verdict.figures["payments"] for verdict in verdicts) > 0
