import re
import runpy

from window_pipeline.config.action import Action, Condition
from window_pipeline.runtime.action_registry import ACTION_TYPES
from window_pipeline.runtime.action_type import ActionType
from window_pipeline_tests.harness import ROOT

ALL_PAGES = (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))
PAGES = ("actions", "data-actions", "history", "engines")
PAGE = "".join((ROOT / "docs" / f"{name}.md").read_text() for name in PAGES)


def test_the_table_of_actions_has_every_condition_type_and_key():
    models = [Action, *ACTION_TYPES.values()]
    keys = {field.alias for model in models for field in model.model_fields.values()}
    assert all(issubclass(model, ActionType) for model in models[1:])
    names = {*Condition, *ACTION_TYPES, *keys} - {"renamedFrom", "retired"}
    assert {name for name in names if not re.search(rf"\b{name}\b", PAGE)} == set()


def test_the_source_paths_that_the_docs_name_exist():
    package = ROOT / "window_pipeline"
    folders = [path.parent.name for path in package.glob("*/__init__.py")]
    folders += ["benchmarks", "docs", "window_pipeline_tests", r"\.ci"]
    # Any module with a folder, and anything in one of our folders. Users' own paths are neither.
    pattern = rf"(?<=`)\w+/[\w/]+\.py|(?<=[`\s])(?:{'|'.join(folders)})/[\w./-]*(?<!\.)"
    named = {path for page in ALL_PAGES for path in re.findall(pattern, page.read_text())}
    assert len(named) > 20
    assert {p for p in named if not ((ROOT / p).exists() or any(package.rglob(p)))} == set()


def test_links_lead_somewhere():
    for page in ALL_PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_reference_is_what_the_models_give():
    page = runpy.run_path(ROOT / "docs" / "make_reference.py")["page"]()
    assert (ROOT / "docs" / "reference.md").read_text() == page, "Run docs/make_reference.py"
