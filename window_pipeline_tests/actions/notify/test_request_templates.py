import json
from decimal import Decimal
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from window_pipeline.actions.notify import handlebars
from window_pipeline.actions.notify.request_templates import render_json, render_path
from window_pipeline.config.base import Invalid
from window_pipeline.errors import PipelineError

AWKWARD = st.lists(st.sampled_from(['"', "\\", "{{x}}", "../", "\r\n", "%2e", "?#&", "é", "\0"]))
TEXT = st.text() | AWKWARD.map("".join)
EXAMPLE = {"error": "e", "counts": {"accepted": 1}, "sources": [{"file": "f"}]}


@given(TEXT)
def test_a_value_cannot_change_the_shape_of_a_body(value):
    template = r'{"a": "\"{{v}}\"", "b": {{{v}}}, "c": "{{&v}}", "d": [{{#each l}}{{.}}{{/each}}]}'
    body = json.loads(render_json(template, {"v": value, "l": [value]}))
    assert body == {"a": f'"{value}"', "b": value, "c": value, "d": [value]}


@given(TEXT.filter(lambda value: value not in ("", ".", "..")))
@example("../../admin")
def test_a_value_is_one_part_of_a_path(value):
    url = urlsplit(render_path("/a/{v}/b?q={{{v}}}", {"v": value}))
    assert [unquote(part) for part in url.path.split("/")] == ["", "a", value, "b"]
    assert parse_qs(url.query) == {"q": [value]}


@pytest.mark.parametrize("value", ["..", ".", "", None])
def test_a_value_that_would_name_another_resource_is_refused(value):
    with pytest.raises(PipelineError, match="nothing was sent"):
        render_path("/items/{v}", {"v": value})


def test_bare_values_keep_their_type_and_every_digit():
    values = {"n": Decimal("12345678901234567890.10"), "none": None, "yes": True}
    body = render_json("[{{n}}, {{none}}, {{yes}}]", values)
    assert body == b"[12345678901234567890.10, null, true]"


def test_a_body_that_only_one_branch_breaks_is_not_sent():
    with pytest.raises(PipelineError, match="Nothing was sent, because the body is not JSON"):
        render_json('{"a": {{#if error}}1{{/if}} }', {"error": None})


def test_a_name_that_is_not_unicode_can_be_sent():
    assert render_json('"{{v}}"', {"v": "pay\udcff.csv"}) == b'"pay?.csv"'


@pytest.mark.parametrize(
    "template",
    [
        "{{#each sources as |one|}}{{one.file}} {{@index}} {{../error}} {{@root.error}}{{/each}}",
        "{{#with counts}}{{accepted}}{{else}}{{error}}{{/with}} {{! a comment }} \\{{literal}}",
        "{{#if error}}a{{else if counts.accepted}}b{{/if}}{{#sources}}{{file}}{{/sources}}",
    ],
)
def test_sound_templates_pass(template):
    handlebars.check(template, EXAMPLE)
    assert handlebars.render(template, EXAMPLE)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{#if eror}}x{{/if}}", "Did you mean 'error'"),
        ("{{#if error}}x{{else}}{{nope}}{{/if}}", "no variable 'nope'"),
        ("{{#unless error}}{{nope}}{{/unless}}", "no variable 'nope'"),
        ("{{#each sources}}{{fil}}{{/each}}", "Did you mean 'file'"),
        ("{{#each sources}}{{error}}{{/each}}", "write @root.error"),
        ("{{#each sources}}x{{else}}{{file}}{{/each}}", "no variable 'file'"),
        ("{{upper error}}", "no helper 'upper'"),
        ("{{#if (eq error 1)}}x{{/if}}", "Missing helper"),
        ("{{> footer}}", "a partial"),
        ("{{#if}}x{{/if}}", "#if takes one variable"),
        ("{{error", "unclosed tag"),
        ("{{/}}", "a tag has no name"),
    ],
)
def test_a_fault_is_found_in_any_branch(template, expected):
    with pytest.raises(Invalid, match=expected):
        handlebars.check(template, EXAMPLE)
