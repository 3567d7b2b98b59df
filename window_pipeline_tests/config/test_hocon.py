# ruff: noqa: E501
import pytest
from pyhocon import ConfigFactory

from window_pipeline.config.hocon import ConfFiles


def read(tmp_path, text, **others):
    paths = []
    for name, content in {"lake": text, **others}.items():
        paths.append(tmp_path / f"{name}.conf")
        paths[-1].write_bytes(content if isinstance(content, bytes) else content.encode())
    objects, problems = ConfFiles(tmp_path, paths).feed(paths[0])
    return objects[0] if objects else str(problems[0])


def as_text(value):
    if isinstance(value, dict):
        return {key.strip('"'): as_text(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return list(map(as_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


@pytest.mark.parametrize(
    "text",
    [
        'actions { a: 1, b = "two" // note\n c { d = [1, 2\n 3,] } # note\n }',
        '{ "actions": { "a": [{ "b": true }], "c": "\\t\\"x\\"" } }',
        "actions.a.b = 1\nactions.a.c = 2\nactions { a { b = 3 } }",
        "actions { a { b = 1 } }\nactions { a = 5 }",
        "actions { a = some  words here, b = x-y/z.csv }",
        'actions { a = """line "one"\n  \\two""" }',
        'base = /data\nactions { a = ${base}"/in", b = ${actions.a} and more }',
        "base { x = 1, y = 2 }\nactions { a = ${base} { y = 3 }, b = ${base} }",
        "actions { a = [1] [2], b = ${actions.a} [3] }",
        "actions.a = [1]\nactions.a = ${actions.a} [2]",
        "actions { a = 1, a = ${?nothing}, b = x${?nothing} }",
        "actions { a = ${later} }\nlater = 1\nlater = 2",
        "actions { a = 1, a = null, b = 2 }",
        'actions { "a.b" = 1 }',
        "actions\n{\n a\n {\n b = 1 } }",
    ],
)
def test_it_reads_what_pyhocon_reads(tmp_path, text):
    theirs = ConfigFactory.parse_string(text).as_plain_ordered_dict()
    assert read(tmp_path, text)["actions"] == as_text(theirs["actions"])


def test_values_stay_as_typed_and_variables_wait_for_their_use(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSWORD", "secret")
    text = (
        'actions { a = 0640, b = ${PASSWORD}, c = x, c = ${?PASSWORD}, d = "${D}", e += 1, e += 2 }'
    )
    wanted = {"a": "0640", "b": "${PASSWORD}", "c": "${PASSWORD}", "d": "$${D}", "e": ["1", "2"]}
    assert read(tmp_path, text)["actions"] == wanted


def test_values_come_from_includes_and_from_other_files_and_keep_a_line_of_this_one(tmp_path):
    (tmp_path / "part.inc").write_text("\n\n\n\n\nb = 2")
    text = 'actions {\n a = ${env.shared}\n include "part.inc"\n include "absent"\n}'
    actions = read(tmp_path, text, env="\n\n\n\nenv.shared { x = 1 }")["actions"]
    assert actions == {"a": {"x": "1"}, "b": "2"}
    assert (actions["a"].lines, actions.lines) == ({"x": 2}, {"a": 2, "b": 3})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_reads_like_any(tmp_path, encoding):
    assert read(tmp_path, "actions {\r\n a = é\r\n}".encode(encoding))["actions"] == {"a": "é"}


@pytest.mark.parametrize(
    ("text", "line", "told"),
    [
        ("\nactions {\n a = 1\n", 2, "never closed"),
        ("actions {\n a = s3://b/c }", 2, "double quotes"),
        ('actions {\n a = "x\n}', 2, "quote is not closed"),
        ('actions {\n a = "C:\\data" }', 2, "Double each backslash"),
        ("actions {\n a\n}", 3, "has no value"),
        ("actions { a = 1 }\n}", 2, "Check the braces"),
        ("actions {\n a = ${b.c} }", 2, "${b.c} has no value"),
        ("a = ${b}\nb = ${a}\nactions = ${a}", 2, "by way of itself"),
        ('include url("http://127.0.0.1:1/x")', 1, "only files"),
        ('include required("absent")', 1, "no file absent"),
        ('include "lake.conf"', 1, "includes itself"),
        ("actions = " + "[" * 99, 1, "levels"),
        ("a0 = x\n" + "".join(f"a{n + 1} = ${{a{n}}}${{a{n}}}\n" for n in range(30)) + "actions = ${a30}", None, "too large"),
    ],
)  # fmt: skip
def test_a_fault_has_its_line_and_a_remedy(tmp_path, text, line, told):
    problem = read(tmp_path, text)
    assert problem.startswith(f"lake.conf:{line or ''}") and told in problem, problem


def test_an_empty_file_is_pointed_out(site):
    site.write("profiles/lake.conf", "# nothing yet\n")
    assert site.problems() == [
        "profiles/lake.conf:1: warning: defines no profile. Fill it in, or delete it."
    ]
