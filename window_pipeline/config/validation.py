"""Plain data to a model, with every fault explained and the sound parts kept for later checks."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from window_pipeline.config.action import Action, ActionSettings, type_named
from window_pipeline.config.base import Finding, Invalid, KeyPath, Model
from window_pipeline.config.document import Items, Keys, has_child, line_at
from window_pipeline.config.problems import Problem, choose_from, nearest
from window_pipeline.config.typed import Typed

ModelT = TypeVar("ModelT", bound=Model)
ActionModels = Mapping[str, type[ActionSettings]]

DECLARING = ("dataObjects", "connections")
"""The sections of a profile whose entries any profile may use."""

# Lets the actions of a profile be checked although its window is beyond repair.
_STAND_IN_WINDOW = {
    "frequency": {
        "startCronExpression": "0 0 * * *",
        "endCronExpression": "0 0 * * *",
        "recurringInterval": "PT1H",
    }
}
_EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "decimal": "a number",
    "bool": "true or false",
    "string": "text; quote a value that starts with { or [",
    "tuple": "a list, such as [a, b]",
    "list": "a list, such as [a, b]",
    "set": "a list, such as [a, b]",
    "frozen": "a list, such as [a, b]",
    "dict": "an object of `key: value` lines",
    "model": "an object of `key: value` lines",
    "date": "a date, such as 2026-03-02",
}


@dataclass
class Located(Generic[ModelT]):
    """An object and where it was written. `model` lacks whatever parts were at fault."""

    file: str
    data: Keys
    model: ModelT | None = None
    dropped_names: set[str] = field(default_factory=set)
    declared: set[str] = field(default_factory=set)
    """The ids under DECLARING, as they were before any faulty entry was dropped."""
    faulty_entries: set[tuple[str, str]] = field(default_factory=set)
    """The section and id of each of those entries that has an error."""

    def note_declarations(self) -> None:
        for section in DECLARING:
            # The section's own key may be misspelt.
            alike = (key for key in self.data if key.startswith(section[:4]))
            entries = self.data.get(section, self.data.get(next(alike, "")))
            if isinstance(entries, Items):
                self.declared.update(str(one.get("id")) for one in entries if isinstance(one, Keys))
            elif isinstance(entries, Keys):
                self.declared.update(entries)

    def has_lost(self, key: str) -> bool:
        """Whether the key is missing because it was misspelt, which is reported already."""
        return key not in self.data and nearest(key, self.dropped_names) is not None

    def note_fault(self, path: KeyPath) -> None:
        if path[1:] and path[0] in DECLARING and has_child(self.data.get(str(path[0])), path[1]):
            entry = self.data[str(path[0])][path[1]]
            if isinstance(entry, Keys):
                self.faulty_entries.add((str(path[0]), str(entry.get("id"))))

    def problem(self, finding: Finding) -> Problem:
        if not finding.is_warning:
            self.note_fault(finding.path)
        line = line_at(self.data, finding.path)
        return Problem(self.file, line, finding.cause, finding.remedy, finding.is_warning)

    def is_echo(self, finding: Finding) -> bool:
        """Whether the finding only misses a part whose own fault is reported already."""
        return any(
            re.search(rf"['`]{re.escape(name)}['`]", finding.cause + finding.remedy)
            for name in self.dropped_names
        )


def validate(located: Located[ModelT], model: type[ModelT], actions: ActionModels) -> list[Problem]:
    """Fill in `located.model`, dropping faulty parts until the rest is valid."""
    problems: list[Problem] = []
    dropped: set[tuple[int, str | int]] = set()
    while True:
        try:
            located.model = model.model_validate(located.data, context=actions)
            return problems
        except ValidationError as error:
            details = error.errors(include_url=False)
        faults = [_locate(located.data, detail) for detail in details]
        # A misspelt key also explains why the right one is missing.
        for detail, (holder, path) in zip(details, faults, strict=True):
            if detail["type"] == "extra_forbidden":
                keys = _keys_at(model, located.data, path[:-1], actions)
                dropped.add((id(holder), nearest(str(path[-1]), keys) or ""))
        for detail, (holder, path) in zip(details, faults, strict=True):
            finding = _explain(detail, path, model, located.data, actions)
            is_gone = detail["type"] == "missing" and (id(holder), detail["loc"][-1]) in dropped
            # A list is not too short for having lost the entries at fault.
            if detail["type"] == "too_short" and isinstance(given := detail["input"], Items):
                is_gone = bool(given) or any(owner == id(given) for owner, _ in dropped)
            if not (is_gone or located.is_echo(finding)):
                problems.append(located.problem(finding))
        paths = {path for _, path in faults}
        if () in paths:
            return problems
        # Last first, so that the indexes of the others stay true.
        for path in sorted(paths, key=lambda p: [(str(type(s)), s) for s in p], reverse=True):
            dropped.add(_drop(located, path))


def _locate(data: Keys, detail: ErrorDetails) -> tuple[Any, KeyPath]:
    """Return the object that holds the key at fault, and the path as far as it exists."""
    node: Any = data
    holder: Any = data
    path: list[str | int] = []
    for step in detail["loc"]:
        holder = node
        if not has_child(node, step):
            break
        node = node[step]
        path.append(step)
    return holder, tuple(path)


def _drop(located: Located[Any], path: KeyPath) -> tuple[int, str | int]:
    located.note_fault(path)
    holder: Any = located.data
    for step in path[:-1]:
        holder = holder[step]
    last = path[-1]
    value = holder[last]
    if isinstance(last, str):
        located.dropped_names.add(last)
    if isinstance(value, Keys):
        located.dropped_names.update(str(value[key]) for key in ("name", "id") if key in value)
    if path == ("window",) and value is not _STAND_IN_WINDOW:
        holder[last] = _STAND_IN_WINDOW
    else:
        del holder[last], holder.lines[last]
    if path[-2:-1] == ("cutoffs",):
        # A window that has lost them all would be told that it lacks crons.
        located.dropped_names.add("cutoffs")
    return id(holder), last


def _explain(
    detail: ErrorDetails, path: KeyPath, model: type[Model], data: Keys, actions: ActionModels
) -> Finding:
    kind, context, given = detail["type"], detail.get("ctx", {}), detail["input"]
    key = next((step for step in reversed(path) if isinstance(step, str)), "")
    prefix = f"{key}: " if key else ""
    if isinstance(error := context.get("error"), Invalid):
        found = error.finding
        cause = found.cause if found.path else prefix + found.cause
        return Finding((*path, *found.path), cause, found.remedy)
    if kind == "missing":
        where = f" from {key!r}" if key else ""
        return Finding(path, f"{detail['loc'][-1]!r} is missing{where}", "Add it, with a value")
    if kind == "extra_forbidden":
        keys = _keys_at(model, data, path[:-1], actions)
        return Finding(path, f"unknown key {key!r}", choose_from(key, keys))
    # A misplaced value may be a secret, so only a plain word is repeated.
    is_plain = isinstance(given, str) and re.fullmatch(r"[\w .,+-]{0,24}", given)
    shown = repr(given) if is_plain else "this value"
    if kind in ("enum", "literal_error"):
        choices = re.findall(r"'([^']*)'", context["expected"])
        return Finding(path, f"{prefix}{shown} is not a choice", choose_from(str(given), choices))
    if expected := _EXPECTED.get(kind.split("_")[0]) if re.search("type|pars", kind) else None:
        return Finding(path, f"{prefix}{shown} is of the wrong kind", f"Write {expected}")
    remedy = detail["msg"].removeprefix("Value error, ").replace("Input should", "It must")
    return Finding(path, f"{prefix}{shown} is not allowed", remedy)


def _keys_at(model: type[Model], node: Any, path: KeyPath, actions: ActionModels) -> list[str]:
    for step in path:
        if model is Action and step == "config":
            model = actions[type_named(node["type"], actions) or ""]
        elif not isinstance(node, Items):
            annotations = {info.alias: info.annotation for info in model.model_fields.values()}
            model = _model_in(annotations.get(str(step))) or model
        node = node[step]
        if issubclass(model, Typed) and isinstance(node, Keys):
            model = model.member(str(node.get("type", ""))) or model
    return [info.alias or name for name, info in model.model_fields.items()]


def _model_in(annotation: Any) -> type[Model] | None:
    if arguments := get_args(annotation):
        return next(filter(None, map(_model_in, arguments)), None)
    return annotation if isinstance(annotation, type) and issubclass(annotation, Model) else None
