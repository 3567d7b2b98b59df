"""Handlebars that keeps a template's own text apart from the values put into it.

The library would escape for HTML, or not at all. Here each tag, triple-stash included, yields its
value as it is, and whoever writes the result escapes it for the place where it stands.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from uuid import uuid4

from dotpromptz_handlebars import Block, HelperFn, Mustache, Node, StrictModeError, Text

# The package exports its syntax tree, but not the two functions that make and run one.
from dotpromptz_handlebars._render import compile_template, render_program

from window_pipeline.config.base import Invalid
from window_pipeline.config.problems import nearest
from window_pipeline.errors import PipelineError

_KEEP = "keep value"
_CONDITIONS = ("if", "unless")
_BLOCKS = (*_CONDITIONS, "each", "with")
_SUPPORTED = "Use only variables, #if, #unless, #each and #with"


@dataclass(frozen=True)
class Value:
    value: Any

    def __str__(self) -> str:
        return _text_of(self.value)


def _text_of(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, list):
        return "; ".join(map(_text_of, value))
    if isinstance(value, dict):
        return ", ".join(f"{name} {_text_of(item)}" for name, item in value.items())
    # A file's name need not be valid Unicode.
    return str(value).encode(errors="replace").decode()


def render(source: str, variables: Mapping[str, Any]) -> list[str | Value]:
    values: list[Value] = []
    mark = uuid4().hex

    def keep(arguments: list[Any], _options: object) -> str:
        values.append(Value(arguments[0]))
        return mark

    try:
        text = _run(list(_keeping(_parse(source))), variables, {_KEEP: keep}, strict=False)
    except ValueError:
        # The library's words could quote a secret that `${NAME}` brought in.
        raise PipelineError(
            "The template is not valid Handlebars. Check the `${NAME}` values in it."
        ) from None
    first, *others = text.split(mark)
    return [first, *(part for pair in zip(values, others, strict=True) for part in pair)]


def check(source: str, example: Mapping[str, Any]) -> None:
    """Raise Invalid for bad syntax, or a name that `example` lacks, in whichever branch."""
    try:
        _run(list(_every_branch(_parse(source))), example, {}, strict=True)
    except StrictModeError as error:
        raise _unknown(error.path, source, example) from None
    except Invalid:
        raise
    except ValueError as error:
        raise Invalid(
            f"this is not valid Handlebars: {error}", "Check its {{tags}} and blocks"
        ) from None


def _parse(source: str) -> list[Node]:
    try:
        return compile_template(source)
    except IndexError:
        raise ValueError("a tag has no name") from None


def _run(
    nodes: list[Node], variables: Mapping[str, Any], helpers: dict[str, HelperFn], *, strict: bool
) -> str:
    return render_program(
        nodes, variables, data=None, helpers=helpers, partials={}, escape_html=False, strict=strict
    )


def _tag(name: str, *arguments: str) -> Mustache:
    return Mustache({"name": name, "args": list(arguments), "hash": {}, "params": []})


def _keeping(nodes: list[Node]) -> Iterator[Node]:
    for node in nodes:
        if isinstance(node, Mustache):
            yield _tag(_KEEP, node.call["name"])
        elif isinstance(node, Block):
            yield Block(node.call, list(_keeping(node.body)), list(_keeping(node.inverse)))
        elif isinstance(node, Text):
            yield node
        else:
            raise ValueError("partials are not supported")


def _every_branch(nodes: list[Node]) -> Iterator[Node]:
    """The same template, made to print each name that it uses whatever its conditions say."""
    for node in nodes:
        if isinstance(node, Text):
            continue
        if not isinstance(node, Mustache | Block):
            raise Invalid("a partial, or a second {{else}}, is not supported", _SUPPORTED)
        name, arguments = node.call["name"], node.call["args"]
        is_built_in = isinstance(node, Block) and name in _BLOCKS
        if not is_built_in and (arguments or node.call["hash"] or node.call["literal"]):
            raise Invalid(f"there is no helper {name!r}", _SUPPORTED)
        if is_built_in and len(arguments) != 1:
            raise Invalid(f"#{name} takes one variable", f"Write {{{{#{name} NAME}}}}")
        yield _tag(arguments[0] if is_built_in else name)
        if isinstance(node, Block):
            body = list(_every_branch(node.body))
            yield from body if name in _CONDITIONS else [Block(node.call, body, [])]
            yield from _every_branch(node.inverse)


def _names(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        yield from _names(value[0])
    elif isinstance(value, Mapping):
        for name, item in value.items():
            yield name
            joint = f"{name}." if isinstance(item, Mapping) else ""
            yield from (joint + inner for inner in _names(item))


def _unknown(name: str, source: str, example: Mapping[str, Any]) -> Invalid:
    used = re.search(r"\{\{[^}]*?(?<![\w.])" + re.escape(name) + r"(?![\w.])", source)
    line = source.count("\n", 0, used.end()) + 1 if used and "\n" in source.strip() else None
    match = nearest(name, _names(example))
    if name in example:
        remedy = f"Inside #each and #with, write @root.{name}"
    elif match and match != name:
        remedy = f"Did you mean {match!r}?"
    else:
        remedy = f"Use one of: {', '.join(example)}"
    return Invalid(f"there is no variable {name!r}" + (f" on line {line}" if line else ""), remedy)
