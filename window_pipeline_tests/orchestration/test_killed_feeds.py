"""A continuous feed whose processes get SIGKILL, at the steps of a load and at random times."""

import json
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from window_pipeline_tests.actions.data.lake import Lake, copy, csv, delta
from window_pipeline_tests.servers.kafka import MockKafka

KILLS = 10
# It says when a load is about to write, so that most kills fall around a commit.
SIGNAL = """transformers = [{ type = PYTHON, code = \"\"\"
import pathlib
def transform(df, options):
    pathlib.Path(options["mark"]).touch()
    return df
\"\"\", options.mark = "%s" }]"""


def kill_all(process):
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    for one in reversed(family):
        with suppress(psutil.NoSuchProcess):
            one.send_signal(signal.SIGKILL)
    process.wait()
    psutil.wait_procs(family, timeout=1)


@pytest.mark.slow
@pytest.mark.torture
def test_a_continuous_feed_that_is_killed_ten_times_has_each_row_once(site, tmp_path):
    lake, kafka, chance, mark = Lake(site), MockKafka("orders"), random.Random(1), tmp_path / "mark"
    (site.root / "profiles/payroll.yaml").unlink()
    lake.define(
        """src { type = KAFKA, connectionId = bus, topicName = orders, valueType = Json
                 valueSchema = "id int", selectCols = ["value.*"] }\n"""
        + delta("mid", "saveMode = Append")
        + csv("tgt", "saveMode = Append"),
        copy("type = KafkaStateIncrementalMode", target="mid", more=SIGNAL % mark)
        + copy("", "next", "mid", more=SIGNAL % mark),
    )
    path = site.root / "profiles/lake.conf"
    bus = f'connections.bus {{ type = KAFKA, brokers = "{kafka.servers}" }}'
    path.write_text(f"schedule.continuous = true\n{bus}\n{path.read_text()}")

    def progress():
        folders = (lake.data / "mid" / "_delta_log", lake.data / "tgt")
        return [path.exists() and path.stat().st_mtime_ns for path in (mark, *folders)]

    def tick():
        command = [sys.executable, "-m", "window_pipeline", "tick"]
        return subprocess.Popen(command, cwd=site.root, stdout=subprocess.DEVNULL)

    sent = kills = 0
    while kills < KILLS:
        assert sent < 40 * KILLS, "The feed no longer loads."
        for sent in range(sent + 1, sent + 21):  # noqa: B020
            kafka.send("orders", json.dumps({"id": sent}))
        seen, process = progress(), tick()
        # In turn: as a write begins, and as soon as the table or the files show one.
        while process.poll() is None and progress()[kills % 3] == seen[kills % 3]:
            time.sleep(0.002)
        time.sleep(chance.choice([0, 0, 0.01, 0.05]))
        if process.poll() is None:
            kill_all(process)
            kills += 1
    for _ in range(2):
        assert tick().wait() == 0
    for name in ("mid", "tgt"):
        assert sorted(map(int, lake.rows(name, "id"))) == list(range(1, sent + 1))
