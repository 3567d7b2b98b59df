"""Corrects the payments to accounts that have changed, and withholds those to blocked ones."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.records.arrays import cut, joined, scalar
from window_pipeline.records.contract import AccountRules
from window_pipeline.records.formats.answers import BankAnswers
from window_pipeline.records.rules.faults import Faults

MOST_CHANGES_IN_TURN = 10
"""An account may have changed again after it was corrected."""


class Accounts:
    def __init__(self, rules: AccountRules, answers: BankAnswers) -> None:
        self._answers = answers
        self._blocked = pa.array(rules.blocks, pa.string())
        self._reasons = pa.array(rules.blocks.values(), pa.string())
        self._changed = pa.array(rules.changes, pa.string())
        self._ids = pa.array([ids for ids, _ in rules.changes.values()], pa.string())
        new = [values for _, values in rules.changes.values()]
        names = {name for values in new for name in values}
        self._new = {name: pa.array([one.get(name) for one in new], pa.string()) for name in names}

    def applied_to(
        self, columns: Mapping[str, pa.Array], whose: pa.Array, faults: Faults
    ) -> tuple[dict[str, pa.Array], pa.Array]:
        """The columns as they are to be written, and the changes that each record has had."""
        written, ids = dict(columns), pa.nulls(len(whose), pa.string())
        accounts = self._accounts(written, whose)
        to_look_up = accounts
        for _ in range(MOST_CHANGES_IN_TURN):
            at = pc.index_in(to_look_up, self._changed)
            if at.null_count == len(at):
                break
            for name in self._new.keys() & written.keys():
                written[name] = _corrected(name, written[name], self._new[name].take(at))
            more = self._ids.take(at)
            ids = pc.coalesce(joined(ids, more, separator=" "), ids, more)
            before, accounts = accounts, self._accounts(written, whose)
            to_look_up = pc.if_else(pc.equal(before, accounts), None, accounts)
        faults.explain(self._reasons.take(pc.index_in(accounts, self._blocked)), None)
        return written, ids

    def _accounts(self, columns: Mapping[str, pa.Array], whose: pa.Array) -> pa.Array:
        return joined(pc.fill_null(whose, scalar("")), "\n", self._answers.accounts_in(columns))


def _corrected(name: str, old: pa.Array, new: pa.Array) -> pa.Array:
    if name == "transactionCode":
        # Only the kind of account changes. A debit must never become a credit.
        new = joined(cut(new, 0, 1), cut(old, 1, 2))
    return pc.coalesce(new, old)
