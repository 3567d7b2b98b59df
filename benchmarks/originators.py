"""The same payments from one client, and from two hundred."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import workloads
from gen_payments import HEADER
from measuring import Figures, Goal, take_turns
from projects import editing, new_project, run_window, scratch


def originators(runs: int) -> Iterator[Goal]:
    """Each has a folder, a file and a daily limit. No line repeats, as keys are a client's own."""
    workload, first_of_each = workloads.payments(100_000, 200), dict[str, str]()
    for line in workload.lines():
        first_of_each.setdefault(line.partition(",")[0], line)
    lines, expected = list(first_of_each.values()), workload.totals | {"duplicates": 0}

    def run(clients: int) -> Figures:
        with scratch() as root:
            new_project(root)
            with editing(root / "profiles" / "payroll.yaml") as profile:
                profile["originators"] = "originators.csv"
            with editing(root / "integrations" / "folders.yaml") as folders:
                folders[0]["inboundDirectory"] += "/{originator}"
            table = ["id,companyName,companyId,dailyCreditLimit"]
            for n in range(clients):
                table.append(f"c{n},CLIENT {n},{10**9 + n},{10**12}")
                (inbox := root / "data" / "inbox" / f"c{n}").mkdir()
                (inbox / f"payroll_{n}.csv").write_text(
                    "\n".join([HEADER.strip(), *lines[n::clients], ""])
                )
            (root / "originators.csv").write_text("\n".join(table))
            return run_window(root, expected)

    contenders = {f"from {clients}": partial(run, clients) for clients in (1, 200)}
    one, many = take_turns("100,000 payments", contenders, runs).values()
    yield Goal("200 originators: times one", many.wall / one.wall, 2)
