"""What the UI is given to show."""

from datetime import timedelta

import dagster as dg
import pytest
from markdown_it import MarkdownIt

from window_pipeline import build_definitions
from window_pipeline.orchestration.descriptions import as_text
from window_pipeline.orchestration.run_state import fate_of_failed
from window_pipeline.runtime import launcher
from window_pipeline_tests.actions.data.lake import Lake, csv
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, at, payments
from window_pipeline_tests.orchestration.test_jobs import BANK, CLOSED, KEY, launch
from window_pipeline_tests.orchestration.test_schedules_sensors import Daemon


def metadata_of(result, name):
    events = result.get_asset_materialization_events()
    (event,) = (event for event in events if event.asset_key.path[-1] == name)
    return event.materialization.metadata


def test_the_preview_of_rejects_is_short_and_holds_no_value(site):
    shifted = "P0,55501234,011000015,Payee,n/a,\n"
    site.drop("a.csv", payments(100) + shifted * 25, MORNING)
    result = launch(site)
    rows = [
        r.data for r in metadata_of(result, "rejects")["window_pipeline/first_rejected"].records
    ]
    assert [(row["file"], row["line"]) for row in rows] == [("a.csv", n) for n in range(102, 122)]
    assert metadata_of(result, "rejects")["window_pipeline/more_rejected"].value == (
        f"20 of 25 are shown. For all: window-pipeline status {WINDOW} --all"
    )
    everything = "".join(map(dg.serialize_value, result.all_events))
    assert not any(value in everything for value in ("55501234", "Payee"))
    window = metadata_of(result, "window")
    assert window["window_pipeline/total_amount"].value == "1,000.00"
    (sent,) = window["window_pipeline/latest_deliveries"].records
    assert (sent.data["name"], sent.data["state"]) == (site.files()[0].name, "DELIVERED")


def test_a_window_that_waits_for_approval_is_not_green_and_says_so(site):
    site.set_action("send-to-bank", config={"approval": "ALWAYS"})
    site.drop("a.csv", payments(1), MORNING)
    result = launch(site)
    assert CLOSED not in {event.asset_key for event in result.get_asset_materialization_events()}
    (seen,) = (e for e in result.get_asset_observation_events() if e.asset_key == CLOSED)
    shown = seen.event_specific_data.asset_observation.metadata
    assert f"window-pipeline approve {WINDOW}-1" in shown["window_pipeline/needs_attention"].value
    words = shown["window_pipeline/needs_attention"].value.split()
    assert max(map(len, words)) < 36, "the UI cuts off a value that has a longer word"
    assert shown["window_pipeline/waits_for_approval"].value == f"{WINDOW}-1"
    assert shown["window_pipeline/latest_deliveries"].records[0].data["state"] == "PENDING (held)"
    (balance,) = (c for c in result.get_asset_check_evaluations() if c.check_name == "balance")
    assert not balance.passed and f"until approved: {WINDOW}-1" in balance.description


@pytest.mark.parametrize(
    "text",
    ["![x](y) <b>a</b> `c` *d* _e_ snake_case __f__ ~~g~~ &amp; \\*", "# a", "- a", "1. a", "> a"],
)
def test_text_stays_text_in_markdown(text):
    _, inline, _ = MarkdownIt().enable("strikethrough").parse(as_text(text))
    assert [(token.type, token.content) for token in inline.children] == [("text", text)]


def test_steps_say_what_they_do_and_descriptions_are_text(site):
    with site.editing("profiles/payroll.yaml") as profile:
        profile["description"] = "[Pay](x)"
    definitions = build_definitions(site.root)
    (graph,) = definitions.resolve_job_def("payroll_on_closing").graph.node_defs
    assert graph.node_named("send_to_bank").definition.description == (
        "EVENTS_TO_FILE: Sends payments to bank (LOCAL)."
    )
    assert definitions.resolve_asset_graph().get(CLOSED).description == r"\[Pay\](x)"


@pytest.mark.parametrize(
    ("days", "calendar", "hours"),
    [("*", [], 25), ("MON-FRI", "US_FED", 96), ("MON-FRI", "TARGET2", 120)],
)
def test_freshness_allows_the_longest_pause_and_the_deadline(site, days, calendar, hours):
    with site.editing("profiles/payroll.yaml") as profile:
        profile["window"] |= {"deadline": "PT30M", "calendar": calendar}
        crons = {"startCronExpression": f"0 8 * * {days}", "endCronExpression": f"0 17 * * {days}"}
        profile["window"]["frequency"] |= crons
    policy = build_definitions(site.root).resolve_asset_graph().get(CLOSED).freshness_policy
    assert policy.fail_window.to_timedelta() == timedelta(hours=hours, minutes=30)


def test_on_time_fails_at_the_deadline_and_again_with_the_late_close(site, monkeypatch):
    site.set_window(deadline="PT30M")
    site.tick(MORNING)
    daemon, check = Daemon(site, monkeypatch), dg.AssetCheckKey(CLOSED, "on_time")
    daemon.requests("clock", "2026-03-02T17:29-05:00")
    assert daemon.instance.get_latest_asset_check_evaluation_record(check) is None
    daemon.requests("clock", "2026-03-02T17:31-05:00")
    record = daemon.instance.get_latest_asset_check_evaluation_record(check)
    assert (record.status.value, record.partition) == ("FAILED", KEY)
    monkeypatch.undo()
    verdicts = launch(site, now="2026-03-02T17:40-05:00").get_asset_check_evaluations()
    assert [(v.passed, v.description) for v in verdicts if v.check_name == "on_time"] == [
        (False, "Closed 0:10:00 after the deadline.")
    ]


@pytest.mark.parametrize(("key", "fate"), [(BANK, "STOPPED"), (CLOSED, "DIED")])
def test_only_a_run_of_the_whole_chain_is_resumed_whatever_its_keys(site, key, fate):
    selection, instance = {key.with_prefix("finance")}, dg.DagsterInstance.ephemeral()
    job = build_definitions(site.root, key_prefix="finance").resolve_job_def("payroll_on_closing")
    run = instance.create_run_for_job(
        job.get_subset(asset_selection=selection), asset_selection=selection
    )
    assert fate_of_failed(instance, run, site.pipeline().project.profile("payroll")).name == fate


def test_the_run_failure_sensor_sees_a_killed_feed(site, monkeypatch):
    Lake(site).define(
        csv("a") + csv("b") + csv("alarm"),
        """x { type = COPY, inputId = a, outputId = b }
           tell { type = COPY, condition = ON_ERROR, inputId = a, outputId = alarm }""",
    )
    daemon, pipeline = Daemon(site, monkeypatch), site.pipeline()
    run = daemon.instance.create_run_for_job(daemon.definitions.resolve_job_def("lake_feed"))
    feed, closing = pipeline.project.profile("lake"), launcher.Condition.ON_CLOSING
    launcher.join(pipeline, launcher.Run(run.run_id, feed, closing, None, None, True), at(CUT_OFF))
    name, event = "window_pipeline_run_failures", daemon.instance.report_run_failed(run)
    context = dg.build_run_status_sensor_context(name, event, daemon.instance, run)
    daemon.definitions.resolve_sensor_def(name)(context.for_run_failure())
    assert "lake_on_error" in [request.job_name for request in daemon.requests("clock", CUT_OFF)]


def test_a_feed_takes_its_partitions_from_the_launch_form(site):
    Lake(site).define(csv("a") + csv("b"), "x { type = COPY, inputId = a, outputId = b }")
    form = {"ops": {"lake_steps": {"ops": {"begin": {"config": {"partitions": ["dya=1"]}}}}}}
    job = build_definitions(site.root).resolve_job_def("lake_feed")
    (failure,) = job.execute_in_process(form, raise_on_error=False).get_step_failure_events()
    assert "No data object is partitioned by 'dya'" in failure.step_failure_data.error.message
