"""The check that lists what needs a person, and what a run does when it meets a pause."""

from collections import Counter
from unittest import mock

import dagster as dg
import yaml

from window_pipeline import build_definitions
from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.operations import pause, windows
from window_pipeline.operations.dismiss import dismiss
from window_pipeline.operations.operator import Operator
from window_pipeline.orchestration import attention_check, attention_metadata
from window_pipeline.orchestration.operator_jobs import operation_jobs
from window_pipeline.runtime.launcher import claim
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.actions.data.lake import Lake, csv
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, at, payments
from window_pipeline_tests.many import write_profiles
from window_pipeline_tests.orchestration.test_locations import NOON, on_each_query, run_directly
from window_pipeline_tests.orchestration.test_schedules_sensors import Daemon, stop_schedule


class Watcher:
    """The sensor that keeps the checks, with its cursor."""

    def __init__(self, root, **options):
        self.definitions, self._cursor = build_definitions(root, **options), None
        self._instance = dg.DagsterInstance.ephemeral()

    def tick(self):
        """The results that it reports, by profile."""
        sensor = self.definitions.resolve_sensor_def("window_pipeline_attention")
        context = dg.build_sensor_context(self._instance, cursor=self._cursor)
        spy = mock.Mock(wraps=self._instance.report_runless_asset_event)
        with mock.patch.object(self._instance, "report_runless_asset_event", spy):
            self._cursor = sensor.evaluate_tick(context).cursor
        events = (call.args[0] for call in spy.call_args_list)
        checks = (one for one in events if isinstance(one, dg.AssetCheckEvaluation))
        return {check.asset_key.path[-2]: check for check in checks}

    def press(self, result, label):
        """Launch the job that the result names, with the form that it shows."""
        job = result.metadata[label].value
        form = yaml.safe_load(result.metadata[f"{label[:2]} with"].value) | {"who": "ops"}
        config = {"ops": {job.removeprefix("operator_"): {"config": form}}}
        self.definitions.resolve_job_def(job).execute_in_process(config)


def operator_of(site, now=MORNING):
    return Operator(site.pipeline(), Clock(at(now)), "ann", "<b>*why*</b>")


def pause_payroll(site):
    operator = operator_of(site)
    pause.pause(operator, operator.pipeline.project.profile("payroll"))


def test_every_waiting_file_is_listed_with_a_form_that_works(site):
    site.set_action("send-to-bank", config={"approval": "ALWAYS"})
    watcher = Watcher(site.root)
    assert watcher.tick()["payroll"].passed
    for day in (2, 3):
        site.drop("a.csv", payments(1, first=day))
        site.tick(f"2026-03-0{day}T08:20-05:00")
        site.tick(f"2026-03-0{day}T17:00-05:00")
    both = watcher.tick()["payroll"]
    assert (both.passed, both.severity.value) == (False, "ERROR")
    assert both.description == "**Files that wait for approval: 2.**"
    assert "ACH_20260302_1.ach waits" in both.metadata["1 WAITING_FOR_APPROVAL"].value
    assert "ACH_20260303_1.ach waits" in both.metadata["2 WAITING_FOR_APPROVAL"].value
    assert "10000" not in dg.serialize_value(both), "no account number"
    assert watcher.tick() == {}
    for label in ("1a to send it", "2a to send it"):
        watcher.press(both, label)
    site.tick("2026-03-03T17:01-05:00")
    assert (site.paid(), watcher.tick()["payroll"].passed) == (["P2", "P3"], True)


def test_the_check_follows_a_pause_and_a_dismissal_and_keeps_text_out_of_markdown(site):
    site.drop("*a* <i>.csv", payments(1) + "P9,Bad,1,2,x,\n")
    site.tick(MORNING)
    watcher = Watcher(site.root, key_prefix="finance")
    mild = watcher.tick()["payroll"]
    assert mild.asset_key.path == ["finance", "payroll", "attention"]
    assert (mild.passed, mild.severity.value) == (False, "WARN")
    pause_payroll(site)
    paused = watcher.tick()["payroll"]
    assert paused.description == "**The profile is paused.** REJECTED: 1."
    assert paused.severity.value == "ERROR"
    assert "<b>*why*</b>" in paused.metadata["1 PAUSED"].text
    assert "*a* <i>.csv" in paused.metadata["2 REJECTED"].text
    watcher.press(paused, "1a to go on")
    assert watcher.tick()["payroll"].description == "REJECTED: 1."
    dismiss(operator_of(site), [yaml.safe_load(mild.metadata["1a with"].text)["item"]])
    assert watcher.tick()["payroll"].passed


def test_the_execute_button_gives_the_same_result(site):
    pause_payroll(site)
    key = dg.AssetCheckKey(dg.AssetKey(["payroll", "attention"]), "nothing_open")
    job = build_definitions(site.root).resolve_implicit_global_asset_job_def()
    result = job.get_subset(asset_selection=set(), asset_check_selection={key}).execute_in_process()
    (check,) = result.get_asset_check_evaluations()
    assert (check.passed, check.description) == (False, "**The profile is paused.**")


def test_a_fault_that_stops_everything_fails_the_check(site):
    site.tick(MORNING)
    watcher = Watcher(site.root)
    site.write("settings.yaml", "state: [")
    result = watcher.tick()["payroll"]
    assert not result.passed and result.metadata["1.1"].text.startswith("settings.yaml:1: error")


def test_each_kind_names_only_jobs_and_keys_that_exist(site):
    pipeline = site.pipeline()
    jobs = {job.name: job for job in operation_jobs(pipeline.project)}
    for kind in AttentionKind:
        item = Item(kind, "payroll", WINDOW, "1", "What happened.")
        shown = attention_metadata.listing(pipeline, [item], None).metadata
        assert shown[f"1 {kind}"] == f"In {WINDOW}: What happened."
        assert list(shown) == sorted(shown), "as the UI sorts them"
        for label in (label for label in shown if shown[label].startswith("operator_")):
            form = yaml.safe_load(shown[f"{label[:2]} with"].replace("[N]", "[1]"))
            step = shown[label].removeprefix("operator_")
            assert dg.validate_run_config(jobs[shown[label]], {"ops": {step: {"config": form}}})


def test_an_idle_tick_costs_the_same_queries_and_a_busy_one_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(attention_check, "PROFILES_IN_A_TICK", 4)
    queries = Counter()
    for count, reported in ((1, [1, 0]), (6, [4, 2])):
        write_profiles(tmp_path / str(count), count)
        run_directly(tmp_path / str(count), NOON)
        watcher = Watcher(tmp_path / str(count))
        assert [len(watcher.tick()) for _ in reported] == reported
        with on_each_query(lambda *_, count=count: queries.update([count])):
            assert watcher.tick() == {}
    assert queries[1] == queries[6] > 0


def test_a_run_that_meets_a_pause_is_canceled_with_no_alarm_and_no_relaunch(site, monkeypatch):
    alarms = site.add_marker_chain("ON_ERROR")
    site.drop("a.csv", payments(1))
    site.tick(MORNING)
    daemon = Daemon(site, monkeypatch)
    (request,) = daemon.requests("payroll_close", CUT_OFF)
    pause_payroll(site)
    result = daemon.definitions.resolve_job_def("payroll_on_closing").execute_in_process(
        instance=daemon.instance,
        partition_key=request.partition_key,
        tags=request.tags,
        raise_on_error=False,
    )
    (failure,) = result.get_step_failure_events()
    assert "ann paused payroll" in failure.step_failure_data.error.message
    assert result.dagster_run.status is dg.DagsterRunStatus.CANCELED
    assert daemon.requests("clock", "2026-03-02T17:05-05:00") == []
    operator = operator_of(site, CUT_OFF)
    pause.resume(operator, operator.pipeline.project.profile("payroll"))
    site.tick(CUT_OFF)
    assert (site.paid(), site.files(alarms)) == (["P1"], [])


def test_on_attention_is_launched_for_a_window_and_for_a_feed(site, monkeypatch):
    told = site.add_marker_chain("ON_ATTENTION")
    lake = Lake(site)
    lake.define(
        csv("a") + csv("b") + csv("note") + csv("alarm"),
        """x { type = COPY, inputId = a, outputId = b
               transformers = [{ type = SQL, code = "select missing from a" }] }
           tell { type = COPY, condition = ON_ATTENTION, inputId = note, outputId = alarm }""",
    )
    for name in ("a", "note"):
        lake.put(f"{name}/1.csv", "id\n1\n")
    site.drop("a.csv", payments(1) + "P9,Bad,1,2,x,\n")
    # The chains that raise the items are run, and those that tell of them are left to the daemon.
    with monkeypatch.context() as patch:
        patch.setattr("window_pipeline.runtime.launcher.claim", _claim_unless_attention)
        operator = operator_of(site)
        windows.run(operator, operator.pipeline.project.profile("lake"), None)
        site.tick(MORNING)
    ran = Daemon(site, monkeypatch).run("clock", MORNING)
    assert sorted(ran) == ["lake_on_attention", "on_attention"]
    assert (len(site.files(told)), lake.rows("alarm", "id")) == (1, ["1"])


def _claim_unless_attention(pipeline, launch, **options):
    return launch.firing.condition != "ON_ATTENTION" and claim(pipeline, launch, **options)


def test_a_stopped_close_schedule_holds_back_recurring_and_threshold_sends(site, monkeypatch):
    site.set_window(thresholds=[{"eventCountThreshold": 1}])
    config = {"specId": "payments", "integrationId": "bank"}
    site.add_action("flush", "ON_THRESHOLD_REACHED", "EVENTS_TO_FILE", 1, config)
    site.tick("2026-03-02T08:00-05:00")
    site.drop("a.csv", payments(1), MORNING)
    daemon, later = Daemon(site, monkeypatch), "2026-03-02T10:00-05:00"
    assert daemon.run("clock", MORNING) == ["recurring_while_open"]
    stop_schedule(daemon.instance, "payroll_close")
    assert daemon.requests("thresholds", later) == daemon.requests("clock", later) == []
    shown = Watcher(site.root).tick()["payroll"]
    assert (shown.description, site.files()) == ("**A schedule is stopped.**", [])
