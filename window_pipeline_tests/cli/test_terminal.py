import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress

import jsonschema
import pytest
import typer
import yaml
from typer.testing import CliRunner

from window_pipeline.cli import examples
from window_pipeline.cli.main import app
from window_pipeline_tests.harness import CUT_OFF, MORNING, ROOT, WINDOW, payments

COMMANDS = typer.main.get_command(app).commands
PROGRAM = [sys.executable, "-m", "window_pipeline"]


def invoke(site, *arguments, **environment):
    environment |= {"WINDOW_PIPELINE_PROJECT": str(site.root)}
    return CliRunner().invoke(app, arguments, env=environment, prog_name="window-pipeline").output


def as_json(text):
    """Editors read YAML 1.2, in which a date is text."""
    return json.loads(json.dumps(yaml.safe_load(text), default=str))


def on_a_terminal(site, *arguments):
    ours, theirs = pty.openpty()
    environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | {"TERM": "xterm"}
    output = b""
    with subprocess.Popen(
        [*PROGRAM, *arguments], cwd=site.root, env=environment, stdout=theirs, stderr=theirs
    ):
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                output += chunk
    os.close(ours)
    return output.decode()


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_examples_whose_options_exist(name):
    for word, command in getattr(COMMANDS[name], "commands", {"": COMMANDS[name]}).items():
        options = {option for parameter in command.params for option in parameter.opts}
        for line in examples.EXAMPLES[f"{name} {word}".strip()]:
            assert {word for word in shlex.split(line) if word.startswith("--")} <= options
            assert line in command.epilog


def test_progress_and_colour_show_on_a_terminal_and_nowhere_else(site):
    site.drop("a.csv", payments(3))
    assert re.search(r"\(\d+ s\)", on_a_terminal(site, "run", "payroll", "--now", CUT_OFF))
    assert "\x1b[32mCLOSED" in on_a_terminal(site, "status")
    assert "\x1b" not in invoke(site, "status", FORCE_COLOR="1")


def test_a_windows_timeline_is_in_order_and_in_its_own_zone(site):
    site.drop("a.csv", payments(3))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    found = re.findall(r"2026-03-02 (\S+) EST +(\S+(?: \S+)*)", invoke(site, "status", WINDOW))
    assert found == [
        ("08:00:00", "the window opens"),
        ("08:20:00", "RECURRING_WHILE_OPEN collect"),
        ("17:00:00", "cut-off"),
        ("17:00:00", "ON_CLOSING final-sweep"),
        ("17:00:00", "ON_CLOSING send-to-bank"),
        ("17:00:00", "ACH_20260302_1.ach to bank"),
    ]


def test_watch_shows_each_change_and_ends_quietly(site):
    site.tick(MORNING)
    with subprocess.Popen(
        [*PROGRAM, "status", "--watch"],
        cwd=site.root,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as watcher:
        try:
            assert any("OPEN" in line for line in watcher.stdout)
            site.tick(CUT_OFF)
            assert any("CLOSED" in line for line in watcher.stdout)
        finally:
            watcher.send_signal(signal.SIGINT)
    assert watcher.returncode == 0


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("run pay", "payroll"),
        ("reprocess p", WINDOW),
        ("export p", f"{WINDOW}-1"),
        ("sta", "status"),
    ],
)
def test_the_shell_completes_commands_and_ids(site, typed, offered):
    site.drop("a.csv", payments(1))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    asked = {"COMP_WORDS": f"window-pipeline {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert invoke(site, _WINDOW_PIPELINE_COMPLETE="complete_bash", **asked).split() == [offered]


def test_init_wires_up_schemas_that_pass_good_files_and_flag_typos(site, tmp_path):
    invoke(site, "init", str(project := tmp_path / "new"))
    checked = 0
    for kind in ("profiles", "specs", "integrations"):
        for file in (project / kind).iterdir():
            named = file.read_text().partition("\n")[0].partition("$schema=")[2]
            editor = jsonschema.Draft7Validator(json.loads((file.parent / named).read_text()))
            typo = re.sub(
                r"(executionOrde|correctionTyp|inboundDirector|inputI)\w:", r"\1:", file.read_text()
            )
            assert not editor.is_valid(as_json(typo)), file.name
        for file in (*(project / kind).iterdir(), *ROOT.glob(f"docs/examples/**/{kind}/*.yaml")):
            editor.validate(as_json(file.read_text()))
            checked += 1
    assert checked >= 8
