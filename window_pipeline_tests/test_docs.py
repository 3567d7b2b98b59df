import re
import runpy

from window_pipeline.config.action import Action, Condition
from window_pipeline.runtime.action_registry import ACTION_TYPES
from window_pipeline.runtime.action_type import ActionType
from window_pipeline_tests.harness import ROOT

PAGES = ("actions", "data-actions", "history", "engines")
PAGE = "".join((ROOT / "docs" / f"{name}.md").read_text() for name in PAGES)


def test_the_table_of_actions_has_every_condition_type_and_key():
    models = [Action, *ACTION_TYPES.values()]
    keys = {field.alias for model in models for field in model.model_fields.values()}
    assert all(issubclass(model, ActionType) for model in models[1:])
    names = {*Condition, *ACTION_TYPES, *keys} - {"renamedFrom", "retired"}
    assert {name for name in names if not re.search(rf"\b{name}\b", PAGE)} == set()


def test_the_tests_that_it_names_exist():
    source = "".join(path.read_text() for path in (ROOT / "window_pipeline_tests").rglob("*.py"))
    named = set(re.findall(r"`(test_\w+)`", PAGE))
    assert len(named) > 20
    assert {name for name in named if f"def {name}(" not in source} == set()


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_reference_is_what_the_models_give():
    page = runpy.run_path(ROOT / "docs" / "make_reference.py")["page"]()
    assert (ROOT / "docs" / "reference.md").read_text() == page, "Run docs/make_reference.py"
