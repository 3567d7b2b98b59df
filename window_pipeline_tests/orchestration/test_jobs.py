import signal
from types import SimpleNamespace

import dagster as dg
import pytest

from window_pipeline import build_definitions
from window_pipeline.errors import TransientError
from window_pipeline.ledger import schema
from window_pipeline.ledger.leases import hold
from window_pipeline.operations.pause import pause
from window_pipeline.operations.reprocess import reprocess
from window_pipeline.orchestration.local_runner import open_instance
from window_pipeline.reports.attention import open_items
from window_pipeline.runtime import worker
from window_pipeline.runtime.action_type import Outcome
from window_pipeline.runtime.chain import records_lease
from window_pipeline_tests.harness import CUT_OFF, MORNING, ROOT, WINDOW, payments
from window_pipeline_tests.orchestration.test_schedules_sensors import stop_schedule

KEY = "2026-03-02T08:00-0500"
BANK = dg.AssetKey(["payroll", "deliveries", "payments_to_bank"])
EVENTS = dg.AssetKey(["payroll", "events"])
CLOSED = dg.AssetKey(["payroll", "window"])


def launch(site, assets=None, job="__ASSET_JOB", key=KEY, now=CUT_OFF):
    """What the UI's launch button does."""
    instance = open_instance(site.pipeline().project)
    instance.add_dynamic_partitions("payroll_windows", [key])
    definition = build_definitions(site.root).resolve_job_def(job)
    return definition.execute_in_process(
        instance=instance,
        partition_key=key,
        asset_selection=assets,
        tags={"window_pipeline/now": now},
        raise_on_error=False,
    )


def materialized(result):
    return {event.asset_key.path[-1] for event in result.get_asset_materialization_events()}


def open_kinds(site):
    return [item.kind for item in open_items(site.pipeline())]


def events_of(instance, run, kind):
    return [entry.dagster_event for entry in instance.all_logs(run.run_id, of_type=kind)]


def test_the_asset_graph_runs_from_the_inbox_to_the_window():
    definitions = build_definitions(ROOT / "example")
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key.path[-1]: spec for spec in definitions.resolve_all_asset_specs()}
    assert {
        name: {dep.asset_key.path[-1] for dep in spec.deps} for name, spec in specs.items()
    } == {
        "attention": set(),
        "inbox": set(),
        "events": {"inbox"},
        "rejects": {"inbox"},
        "duplicates": {"inbox"},
        "cancelled": {"events"},
        "payments_to_bank": {"events"},
        "payments": {"events"},
        "window": {"rejects", "duplicates", "cancelled", "payments_to_bank", "payments"},
        "payee_history": {"payments"},
        "daily_summary": {"payments", "payee_history"},
    }
    bank = specs["payments_to_bank"]
    lineage = bank.metadata["dagster/column_lineage"].deps_by_column
    assert lineage["individualName"] == [dg.TableColumnDep(EVENTS, "name")]
    assert (bank.kinds, bank.owners) == ({"local", "nacha"}, ["team:payroll"])


def test_any_valid_ids_compile(site):
    for order, name in enumerate(["seal", "send.to.bank", "config", "import", "1st"], 3):
        config = {"specId": "payments", "integrationId": "bank"}
        site.add_action(name, "ON_CLOSING", "EVENTS_TO_FILE", order, config, scope="ALL")
    with site.editing("profiles/payroll.yaml") as profile:
        profile["id"] = "9-to-5.eu"
    definitions = build_definitions(site.root)
    dg.Definitions.validate_loadable(definitions)
    assert len(definitions.resolve_job_def("9_to_5_eu_on_closing").graph.node_defs[0].nodes) == 10


def test_a_partition_is_observed_while_open_and_green_once_closed(site):
    site.drop("a.csv", payments(3))
    instance = site.tick_on_dagster(MORNING)
    keys = instance.get_dynamic_partitions("payroll_windows")
    assert (keys[0], keys[-1], len(keys)) == ("2026-01-05T08:00-0500", KEY, 39)
    assert keys == sorted(keys)
    (latest,) = instance.fetch_observations(EVENTS, limit=1).records
    assert latest.asset_observation.metadata["dagster/partition_row_count"].value == 3
    assert instance.get_materialized_partitions(EVENTS) == set()
    site.tick_on_dagster(CUT_OFF)
    assert instance.get_materialized_partitions(CLOSED) == {KEY}
    metadata = instance.get_latest_materialization_event(BANK).asset_materialization.metadata
    assert metadata["window_pipeline/total_amount"].value == "30.00"
    checks = events_of(instance, instance.get_runs()[0], dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    assert [check.event_specific_data.passed for check in checks] == [True, True]


def test_materializing_an_open_window_is_refused_without_on_error(site):
    alarms = site.add_marker_chain("ON_ERROR")
    site.drop("a.csv", payments(1))
    site.tick(MORNING)
    result = launch(site, now=MORNING)
    (failure,) = result.get_step_failure_events()
    assert "does not close until" in failure.step_failure_data.error.message
    assert not any(event.is_step_up_for_retry for event in result.all_events)
    site.tick(MORNING)
    assert (site.window()["state"], site.files(), site.files(alarms)) == ("OPEN", [], [])
    instance, partitions = (
        open_instance(site.pipeline().project),
        dg.DynamicPartitionsDefinition(name="payroll_windows"),
    )
    assert instance.get_status_by_partition(CLOSED, [KEY], partitions) == {KEY: None}, "not FAILED"
    assert result.dagster_run.status is dg.DagsterRunStatus.CANCELED


def test_a_backfill_leaves_the_windows_of_a_paused_profile_green(site):
    site.drop("a.csv", payments(1), MORNING)
    assert launch(site).success
    site.operate(pause, site.pipeline().project.profile("payroll"))
    assert launch(site).dagster_run.status is dg.DagsterRunStatus.CANCELED
    instance, partitions = (
        open_instance(site.pipeline().project),
        dg.DynamicPartitionsDefinition(name="payroll_windows"),
    )
    assert instance.get_status_by_partition(CLOSED, [KEY], partitions)[KEY].value == "MATERIALIZED"


@pytest.mark.parametrize("window", ["failed", "with a stopped schedule", "due"])
def test_after_a_part_of_a_close_the_clock_sends_only_what_it_would_have_sent(site, window):
    site.drop("a.csv", payments(1))
    site.tick(MORNING)
    if window == "failed":
        site.bank.write_text("a file where the folder should be")
        site.tick(CUT_OFF)
        site.bank.unlink()
    elif window == "with a stopped schedule":
        stop_schedule(open_instance(site.pipeline().project), "payroll_close")
    assert launch(site, [EVENTS]).success
    with site.pipeline().ledger.write() as db:
        db.execute(schema.firings.update().where(schema.firings.c.watch_at > 0).values(watch_at=1))
    site.tick(CUT_OFF)
    expected = (["P1"], []) if window == "due" else ([], ["UNFINISHED"])
    assert (site.paid(), open_kinds(site)) == expected


def test_materializing_an_asset_runs_the_chain_up_to_it(site):
    site.drop("a.csv", payments(1), MORNING)
    assert materialized(launch(site, [EVENTS])) == {"events", "rejects", "duplicates"}
    assert (site.counts(), site.files()) == ((1, 1, 0, 0), [])
    assert open_kinds(site) == ["UNFINISHED"]
    assert "payments_to_bank" in materialized(launch(site, [BANK]))
    assert (site.paid(), site.window()["state"]) == (["P1"], "CLOSING")
    assert launch(site, [CLOSED]).success
    assert open_kinds(site) == []
    assert (site.paid(), site.window()["state"]) == (["P1"], "CLOSED")


def test_an_unwritable_destination_retries_fires_the_hook_and_on_error_once(site):
    alarms = site.add_marker_chain("ON_ERROR")
    site.set_action("send-to-bank", retry={"backoffMs": 10, "backoffMultiplier": 3})
    site.bank.write_text("a file where the folder should be")
    site.drop("a.csv", payments(2))
    site.tick(MORNING)
    instance = site.tick_on_dagster(CUT_OFF)
    site.tick_on_dagster(CUT_OFF)
    alarm, closing = instance.get_runs()
    retries = events_of(instance, closing, dg.DagsterEventType.STEP_UP_FOR_RETRY)
    assert [retry.event_specific_data.seconds_to_wait for retry in retries] == [0.01, 0.03]
    assert len(events_of(instance, closing, dg.DagsterEventType.HOOK_COMPLETED)) == 1
    assert (alarm.job_name, len(site.files(alarms))) == ("payroll_on_error", 1)
    (result,) = site.results("send-to-bank")
    assert (site.window()["state"], result["status"], result["retryCount"]) == (
        "ERROR",
        "FAILED",
        2,
    )
    site.bank.unlink()
    assert launch(site, job="payroll_on_closing").success
    assert (site.paid(), site.window()["state"]) == (["P1", "P2"], "CLOSED")


def test_the_hook_records_a_failure_that_the_chain_did_not_see(site, monkeypatch):
    alarms = site.add_marker_chain("ON_ERROR")
    site.set_action("final-sweep", retry={"maxAttempts": 1})
    site.tick(MORNING)
    monkeypatch.setattr("window_pipeline.runtime.worker.perform_in_worker", lambda *_: 1 / 0)
    assert not launch(site).success
    site.tick(CUT_OFF)
    assert (site.window()["state"], len(site.files(alarms))) == ("ERROR", 1)
    assert [r["status"] for r in site.results("final-sweep") + site.results("send-to-bank")] == [
        "FAILED",
        "SKIPPED",
    ]


def test_continue_on_failure_goes_on_without_on_error_and_the_checks_say_so(site):
    alarms, after = site.add_marker_chain("ON_ERROR"), site.add_marker_chain("ON_CLOSING")
    site.set_action("send-to-bank", continueOnFailure=True, retry={"maxAttempts": 1}, tags=["ach"])
    site.bank.write_text("blocked")
    site.drop("a.csv", payments(1), MORNING)
    result = launch(site)
    site.tick(CUT_OFF)
    assert result.success and "payments_to_bank" not in materialized(result)
    verdicts = {
        c.check_name: (c.passed, c.severity.value) for c in result.get_asset_check_evaluations()
    }
    # It is evaluated beside the chain, and again by its sensor.
    del verdicts["nothing_open"]
    assert verdicts == {"balance": (False, "ERROR"), "clean_run": (False, "WARN")}
    assert (len(site.files(after)), site.files(alarms)) == (1, [])
    assert "still pending" in site.window()["problems"][0]
    op = build_definitions(site.root).get_repository_def().get_job("payroll_on_closing").graph
    assert op.node_defs[0].node_named("send_to_bank").definition.tags == {
        "window_pipeline/tags": "ach",
    }


def test_a_timeout_kills_the_action(site):
    worker.warm_up(())
    process = worker._idle[-1]
    alarms = site.add_marker_chain("ON_ERROR")
    site.set_action("final-sweep", timeoutMs=200)
    site.tick(MORNING)
    # The sweep hangs, on a lease that this test holds.
    waiting = site.drop("a.csv", payments(1))
    with hold(site.pipeline().ledger, records_lease("payroll")):
        site.tick_on_dagster(CUT_OFF)
    assert [r["status"] for r in site.results("final-sweep") + site.results("send-to-bank")] == [
        "TIMEOUT",
        "SKIPPED",
    ]
    assert (site.window()["state"], len(site.files(alarms)), waiting.exists()) == ("ERROR", 1, True)
    assert process._status == -signal.SIGKILL


def test_a_blocked_check_keeps_the_file_back_even_from_materializing_the_delivery_alone(site):
    alarms = site.add_marker_chain("ON_ERROR")
    site.set_action("send-to-bank", executionOrder=3)
    check = {"expectedCountSource": {"type": "FIXED", "fixedCount": 5}}
    site.add_action("complete", "ON_CLOSING", "VALIDATE_COMPLETENESS", 2, check)
    site.drop("a.csv", payments(3))
    site.tick(MORNING)
    instance = site.tick_on_dagster(CUT_OFF)
    (check,) = events_of(
        instance, instance.get_runs()[-1], dg.DagsterEventType.ASSET_CHECK_EVALUATION
    )
    assert (check.event_specific_data.passed, len(site.files(alarms))) == (False, 1)
    assert not launch(site, [BANK]).success
    assert (site.window()["state"], site.files()) == ("CLOSING", [])
    site.drop("b.csv", payments(2, first=4))
    site.operate(reprocess, WINDOW)
    assert (len(site.files()), len(site.paid()), site.window()["state"]) == (1, 5, "CLOSED")


@pytest.mark.parametrize("condition", ["ON_MANUAL_TRIGGER", "RECURRING_WHILE_OPEN"])
def test_a_chain_can_be_launched_by_hand(site, condition):
    folder = site.add_marker_chain(condition)
    site.tick("2026-03-02T08:00-05:00")
    assert launch(site, job=f"payroll_{condition.lower()}", now=MORNING).success
    assert len(site.files(folder)) == 1
    assert site.window()["operations"][0]["who"] == "Dagster UI"


def test_a_window_runs_every_part_of_its_life(site):
    for condition in ("ON_OPEN", "ON_CLOSING"):
        site.add_marker_chain(condition)
    site.set_action("on_closing", executionOrder=0, enabled=False)
    site.set_action("send-to-bank", profileId="payroll")
    site.set_window(maxDurationMinutes=60)
    with site.editing("profiles/payroll.yaml") as profile:
        profile["actions"].reverse()
    site.drop("a.csv", payments(1))
    site.tick_on_dagster(MORNING)
    site.tick_on_dagster("2026-03-02T09:00-05:00")
    results = [
        (r["actionId"], r["status"], r["recordsProcessed"]) for r in site.window()["actionResults"]
    ]
    assert results == [
        ("on_open", "SUCCESS", 0),
        ("collect", "SUCCESS", 1),
        ("final-sweep", "SUCCESS", 0),
        ("send-to-bank", "SUCCESS", 1),
    ]


def test_a_step_is_running_and_then_pending_until_its_retry(site, monkeypatch):
    seen = []

    def fail_once(*_):
        seen.append(site.results("collect")[0]["status"])
        if len(seen) == 1:
            raise TransientError("not yet")
        return Outcome()

    monkeypatch.setattr(worker, "perform_in_worker", fail_once)
    site.log = SimpleNamespace(append=lambda _: seen.append(site.results("collect")[0]["status"]))
    site.tick_on_dagster(MORNING)
    (result,) = site.results("collect")
    assert seen == ["RUNNING", "PENDING", "RUNNING"]
    assert (result["status"], result["retryCount"], result["error"]) == ("SUCCESS", 1, None)
