"""The assets settled, returned and outstanding, and the data object that reads them."""

from decimal import Decimal

import dagster as dg

from window_pipeline import build_definitions
from window_pipeline_tests.actions.data.lake import Lake, copy, csv
from window_pipeline_tests.answering import returned, sent_entries
from window_pipeline_tests.bank import FILE, Bank, bai2, pay

THREE = ("P1", "10.00"), ("P2", "20.00"), ("P3", "30.00")
STANDINGS = ("settled", "returned", "outstanding")


def parents(definitions, *key):
    node = definitions.resolve_asset_graph().get(dg.AssetKey(list(key)))
    return sorted(one.to_user_string() for one in node.parent_keys)


def test_the_assets_follow_the_statements_and_the_check_tells_of_trouble(site):
    assert "window_pipeline_settlement" not in [
        s.name for s in build_definitions(site.root).sensors
    ]
    bank = Bank(site, "bai2", "ach")
    pay(site, *THREE)
    definitions, instance = build_definitions(site.root), dg.DagsterInstance.ephemeral()
    assert parents(definitions, "payroll", "settled") == [
        "answers/events",
        "payroll/deliveries/payments_to_bank",
    ]
    sensor, cursor = definitions.resolve_sensor_def("window_pipeline_settlement"), None

    def look():
        nonlocal cursor
        cursor = sensor.evaluate_tick(dg.build_sensor_context(instance, cursor=cursor)).cursor
        keys = [dg.AssetKey(["payroll", name]) for name in STANDINGS]
        events = [instance.get_latest_materialization_event(key) for key in keys]
        check = instance.get_latest_asset_check_evaluation_record(
            dg.AssetCheckKey(keys[-1], "reconciled")
        ).evaluation
        counts = [one.asset_materialization.metadata["dagster/row_count"].value for one in events]
        return counts, check.passed, events[0].timestamp

    first = look()
    assert (first[:2], look()) == (([0, 0, 3], True), first)
    bank.sends(bai2(("-20.00", "P2")), ("ach", returned(sent_entries(site)[0])))
    assert look()[:2] == ([1, 1, 1], True)
    bank.sends(bai2(("-20.00", "P2"), day=4))
    assert look()[:2] == ([1, 1, 1], False)


def test_the_forms_reject_confirm_and_reverse(site):
    bank = Bank(site, "bai2")
    pay(site, *THREE)
    definitions = build_definitions(site.root)

    def press(name, **form):
        config = {"ops": {name: {"config": form | {"who": "ann", "reason": "the bank rang"}}}}
        job = definitions.resolve_job_def(f"operator_{name}")
        return job.execute_in_process(config, raise_on_error=False).success

    assert press("reject", delivery=FILE)
    assert "FILE_REJECTED" in bank.kinds()
    assert press("confirm", delivery=FILE)
    assert press("confirm", delivery=FILE, settled=True, lines=[3])
    assert bank.books() == {"settled": "P1", "outstanding": "P2 P3"}
    # The real clock is long past the five days.
    assert not press("reverse", profile="payroll", records="paymentId=P1")


def test_a_data_action_reads_payments_and_deliveries(site):
    bank, lake = Bank(site, "bai2"), Lake(site)
    objects = "paid { type = PAYMENTS, show = SETTLED, profileId = payrol }\n"
    objects += "sent { type = PAYMENTS, show = DELIVERIES }\n" + csv("a") + csv("b")
    actions = copy("", "one", "paid", "a") + copy("", "two", "sent", "b")
    lake.define(objects, actions)
    assert "there is no profile 'payrol'" in site.problems()[0]
    lake.define(objects.replace("payrol", "payroll"), actions)
    pay(site, *THREE)
    bank.sends(bai2(("-20.00", "P2")))
    assert lake.run(now=bank.now.isoformat()) == {"one": "SUCCESS", "two": "SUCCESS"}
    assert [(key, Decimal(amount)) for key, amount in lake.rows("a", "key", "amount")] == [
        ("paymentId=P2", 20)
    ]
    assert [
        tuple(map(str, row)) for row in lake.rows("b", "deliveryId", "settled", "outstanding")
    ] == [(FILE, "1", "2")]
    definitions = build_definitions(site.root)
    assert parents(definitions, "paid") == ["payroll/settled"]
    assert parents(definitions, "sent") == ["payroll/deliveries/payments_to_bank"]
