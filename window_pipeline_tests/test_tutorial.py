"""The tutorial and the how-to pages, as a reader would follow them."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from window_pipeline.errors import UsageError
from window_pipeline.testing import trial
from window_pipeline_tests.harness import ROOT, payments


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (ROOT / "docs" / page).read_text())


def save(folder, block):
    name, _, content = block.removeprefix("# ").partition("\n")
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(content)


@pytest.mark.parametrize(
    ("page", "project", "outputs"), [("tutorial.md", "acme", 4), ("bureau.md", "clients", 10)]
)
def test_each_command_works_and_prints_what_the_page_says(tmp_path, page, project, outputs):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    folder, printed, checked = tmp_path, "", 0
    for kind, block in blocks(page):
        if kind == "sh":
            ended = subprocess.run(
                ["sh", "-ec", block],
                cwd=folder,
                env=os.environ | {"PATH": path},
                capture_output=True,
                text=True,
            )
            folder, printed = tmp_path / project, ended.stdout + ended.stderr
            assert ended.returncode == 0, printed
        elif kind == "text":
            assert block.strip("\n") in printed or block.strip("\n") in re.sub(
                " +\n", "\n", printed
            )
            checked += 1
        else:
            save(folder, block)
    assert checked == outputs


@pytest.fixture
def partner(tmp_path):
    for _, block in blocks("how-to.md"):
        save(tmp_path, block)
    return tmp_path


def test_the_partners_own_test_passes(partner):
    runpy.run_path(partner / "test_nordic.py")["test_a_bad_amount_stops_only_its_own_line"]()
    assert not (partner / ".state").exists()


def test_a_trial_shows_the_alert_for_a_refused_file_and_names_a_wrong_integration(partner):
    with (partner / "specs" / "nordic.yaml").open("a") as spec:
        spec.write("maxRejectPercent: 0\n")
    result = trial(partner, "nordic", {"nordic-sftp": {"PAY1.txt": b"Not a payment"}})
    assert (result.window["state"], result.sent) == ("ERROR", {})
    assert "PAY1.txt was refused" in result.messages[0]
    with pytest.raises(UsageError, match="Use: nordic-sftp"):
        trial(partner, "nordic", {"nordic": {}})


def test_a_trial_needs_no_key_of_the_state(site):
    site.write("settings.yaml", {"encryption": {"keyRef": "env:NOT_SET"}})
    result = trial(site.root, "payroll", {"inbox": {"a.csv": payments(2)}})
    assert (result.window["state"], len(result.sent)) == ("CLOSED", 1)
