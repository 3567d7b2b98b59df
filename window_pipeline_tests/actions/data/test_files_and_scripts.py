import gzip
import sys

import pytest

from window_pipeline.operations.reprocess import reprocess


def raw(*names, more=""):
    return "".join(f'{name} {{ type = RAW, path = "data/{name}"\n{more} }}\n' for name in names)


def transfer(name="move", source="src", target="tgt", more=""):
    return (
        f"{name} {{ type = FileTransferAction, inputId = {source}, outputId = {target}\n{more} }}\n"
    )


def test_files_keep_their_bytes_and_partitions(lake):
    more = 'maxParallelism = 3, filenameExtractorRegex = "export_(.*)"'
    lake.define(raw("src", "tgt", more="partitions = [day]"), transfer(more=more))
    for day in range(5):
        lake.put(f"src/day={day}/export_a.bin", f"bytes {day}")
    assert lake.run() == {"move": "SUCCESS"}
    assert lake.files("tgt") == [f"day={day}/a.bin" for day in range(5)]
    assert (lake.data / "tgt/day=3/a.bin").read_text() == "bytes 3"


@pytest.mark.parametrize(
    ("more", "told"),
    [
        ("overwrite = false", "a.txt"),
        ('filenameExtractorRegex = "txt"', "would both become txt"),
        ('filenameExtractorRegex = "^a.*"', "b.txt does not match"),
    ],
)
def test_no_file_is_lost_to_another(lake, more, told):
    lake.define(raw("src", "tgt"), transfer(more=more))
    for path in ("src/a.txt", "src/b.txt", "tgt/a.txt"):
        lake.put(path, path)
    assert lake.run() == {"move": "FAILED"}
    assert told in lake.result("move")["error"]
    assert (lake.data / "tgt/a.txt").read_text() == "tgt/a.txt"


@pytest.mark.parametrize(("breaks", "passed"), [("false", ["new"]), ("true", ["new", "old"])])
def test_the_next_step_takes_only_the_files_that_were_just_written(lake, breaks, passed):
    onward = transfer("onward", "tgt", "end", f"breakFileRefLineage = {breaks}")
    lake.define(raw("src", "tgt", "end"), transfer() + onward)
    lake.put("src/new", "1")
    lake.put("tgt/old", "2")
    lake.run()
    assert lake.files("end") == passed


def test_a_custom_file_transformer_rewrites_each_file_or_leaves_none_half_written(lake):
    lake.site.write(
        "unzip.py",
        "import gzip\ndef transform(options, source, target):\n"
        "    target.write(options['head'].encode())\n    target.write(gzip.open(source).read())\n",
    )
    lake.define(
        raw("src", "tgt"),
        """unzip { type = CustomFileAction, inputId = src, outputId = tgt
           transformer { file = unzip.py, options { head = "> " } } }""",
    )
    lake.put("src/b", "not zipped")
    (lake.data / "src/a").write_bytes(gzip.compress(b"text"))
    assert lake.run() == {"unzip": "FAILED"}
    assert "b: The Python failed at line 4 of unzip.py" in lake.result("unzip")["error"]
    assert (lake.files("tgt"), (lake.data / "tgt/a").read_text()) == (["a"], "> text")


def scripts(lake, *commands):
    lake.site.write(
        "tool.py",
        "import os, sys\nopen('calls', 'a').write(repr(sys.argv[1:]) + '\\n')\n"
        "print(sys.argv[1:])\nprint('paramB=2 paramA=1 other=3')\n"
        "sys.exit(os.path.exists(sys.argv[1]))\n",
    )
    listed = ", ".join(
        f'{{ type = CmdScript, linuxCmd = "{sys.executable} tool.py "{command} }}'
        for command in commands
    )
    lake.define(
        raw("done"), f"go {{ type = CustomScriptAction, outputIds = [done], scripts = [{listed}] }}"
    )


def calls(lake):
    return (lake.site.root / "calls").read_text().splitlines()


def test_scripts_get_arguments_without_a_shell_and_hand_parameters_on(lake, monkeypatch):
    monkeypatch.setenv("TOKEN", "top secret; x")
    scripts(lake, "\"'a b' $(c) \"${TOKEN}", "second")
    assert lake.run() == {"go": "SUCCESS"}
    assert calls(lake) == ["['a b', '$(c)', 'top secret; x']", "['second', '1', '2']"]
    assert "${TOKEN}" in str(lake.site.log) and "top secret" not in str(lake.site.log)


def test_a_script_that_succeeded_is_not_run_again_when_a_later_one_fails(lake):
    scripts(lake, "first", "blocker")
    lake.site.write("blocker", "")
    assert lake.run() == {"go": "FAILED"}
    (lake.site.root / "blocker").unlink()
    lake.site.operate(reprocess, lake.last)
    assert calls(lake) == ["['first']", *["['blocker', '1', '2']"] * 2]
