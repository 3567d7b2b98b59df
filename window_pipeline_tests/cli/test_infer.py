import pytest
import typer
from typer.testing import CliRunner

from window_pipeline.cli.commands import authoring
from window_pipeline.cli.commands.infer import infer
from window_pipeline.errors import PipelineError

app = typer.Typer()
for command in (infer, authoring.validate, authoring.parse):
    app.command()(command)


def run(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert (result.exit_code, result.stderr) == (0, "")
    return result.stdout


def test_a_draft_made_outside_a_project_validates_and_parses_in_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sample = tmp_path / "vendors-03.csv"
    sample.write_text("Account No,Amount\n00123,1.50\n")
    draft = run("infer", sample)
    assert list(tmp_path.iterdir()) == [sample]
    for folder in ("specs", "profiles"):
        (tmp_path / folder).mkdir()
    (tmp_path / "specs" / "vendors.yaml").write_text(draft)
    assert "1 spec" in run("validate")
    assert run("parse", "vendors", sample) == '{"accountNo":"00123","amount":"1.50"}\n'


def test_a_refusal_names_the_file_and_the_line(tmp_path):
    (tmp_path / "cut.xml").write_text("<a>\n<b>")
    with pytest.raises(PipelineError, match=r"cut\.xml:2: no spec can be drafted"):
        run("infer", tmp_path / "cut.xml")
