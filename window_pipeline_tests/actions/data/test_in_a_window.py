import json
from decimal import Decimal

from window_pipeline_tests.actions.data.lake import csv, delta
from window_pipeline_tests.harness import CUT_OFF, MORNING, payments


def keep(site, order, source, target, kind="COPY", condition="ON_CLOSING"):
    site.add_action(
        f"keep-{target}", condition, kind, order, {"inputId": source, "outputId": target}
    )


def test_a_chain_reads_the_windows_events_rejects_and_duplicates(site, lake):
    least = 'expectations = [{ type = SQL, name = least, aggExpression = "min(accountNumber)" }]'
    lake.define(delta("paid", least, key="paymentId") + csv("bad") + csv("again"), "")
    keep(site, 10, "events", "paid", "UpsertAction")
    keep(site, 11, "rejects", "bad")
    keep(site, 12, "duplicates", "again")
    site.drop("a.csv", payments(2) + "P9,X,123,4567,1.00,\n")
    site.tick(MORNING)
    site.drop("b.csv", payments(2, first=2))
    site.tick(CUT_OFF)
    assert lake.rows("paid", "paymentId", "amount") == [(f"P{n}", Decimal(10)) for n in (1, 2, 3)]
    assert lake.rows("bad", "_file", "_line", "_error_field") == [("a.csv", "4", "routingNumber")]
    assert lake.rows("again", "_file", "paymentId") == [("b.csv", "P2")]
    assert "100001" not in json.dumps(site.window())


def test_a_step_may_not_read_what_a_later_one_writes(site, lake):
    lake.define(csv("a") + csv("b"), "")
    keep(site, 11, "events", "a")
    keep(site, 10, "a", "b")
    assert "reads 'a' before 'keep-a' has written it" in site.problems()[0]


def test_a_dry_run_writes_and_moves_nothing(site, lake):
    lake.define(
        csv("a") + delta("b", "saveMode = Append") + csv("c"),
        """x { type = COPY, inputId = a, outputId = b, deleteDataAfterRead = true }
           y { type = COPY, inputId = b, outputId = c }""",
    )
    lake.put("a/1.csv", "id\n1\n")
    ended = site.cli("run", "lake", "--dry-run")
    assert ended.returncode == 0, ended.stderr
    assert "would send 1 rows" in ended.stdout and "does not write its input b" in ended.stdout
    assert (lake.files("a"), site.files(lake.data / "b"), site.windows()) == (["1.csv"], [], [])
