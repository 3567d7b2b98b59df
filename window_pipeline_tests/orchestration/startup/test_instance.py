import shutil
import subprocess
import sys
import threading

import dagster as dg
import pytest

from window_pipeline.orchestration.definitions import compile_location
from window_pipeline.orchestration.instance_home import local_home
from window_pipeline.orchestration.local_runner import open_instance
from window_pipeline.orchestration.startup import sqlite_engines
from window_pipeline.orchestration.startup.launcher import PreloadedRunLauncher

DAGSTERS_OWN = {"module": "dagster", "class": "DefaultRunLauncher"}


@dg.job
def empty(): ...


@pytest.mark.parametrize(
    ("settings", "launcher"),
    [
        ({"telemetry": {"enabled": False}}, PreloadedRunLauncher),
        ({"run_launcher": DAGSTERS_OWN}, dg.DefaultRunLauncher),
    ],
)
def test_a_project_may_choose_another_launcher(site, settings, launcher):
    site.write("dagster.yaml", settings)
    assert type(open_instance(site.pipeline().project).run_launcher) is launcher


def test_the_ui_hears_of_each_event_while_the_file_is_kept_open(site):
    with open_instance(site.pipeline().project) as instance:
        run, heard = instance.create_run_for_job(empty), threading.Event()
        instance.report_engine_event("first", run)
        instance.watch_event_logs(
            run.run_id, None, lambda entry, _: entry.message == "second" and heard.set()
        )
        instance.report_engine_event("second", run)
        assert heard.wait(30)
        assert any(run.run_id in url for _, url in sqlite_engines._kept)


def test_a_history_that_was_deleted_starts_afresh(site):
    project = site.pipeline().project
    open_instance(project).create_run_for_job(empty)
    shutil.rmtree(local_home(project))
    instance = open_instance(project)
    run = instance.create_run_for_job(empty)
    assert [one.run_id for one in instance.get_runs()] == [run.run_id]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.parametrize(
    ("code", "answer"),
    [
        ("pass", "None"),
        ("threading.Thread(target=time.sleep, args=[60], daemon=True).start()", "a thread running"),
        ("db = sqlite3.connect('x.db'); db.execute('create table t (a)')", "x.db open"),
        ("server = socket.create_server(('127.0.0.1', 0))", "] open"),
    ],
)
def test_a_thread_or_a_connection_forbids_a_fork(tmp_path, code, answer):
    program = (
        f"import socket, sqlite3, threading, time\n{code}\n"
        "from window_pipeline.runtime import forking\nprint(forking.what_forbids())"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.strip().endswith(answer)


def test_a_location_is_compiled_again_only_after_an_edit(site):
    first = compile_location(site.root, "window_pipeline")
    assert compile_location(site.root, "window_pipeline") is first
    site.add_marker_chain("ON_ERROR")
    assert compile_location(site.root, "window_pipeline").resolve_job_def("payroll_on_error")
