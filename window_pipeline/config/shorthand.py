"""Rewrites the shorter ways to write a profile, which are SDLB's, into the one that models take."""

from __future__ import annotations

import re
from typing import Any

from window_pipeline.config.action import Action, Condition, type_named
from window_pipeline.config.base import Finding
from window_pipeline.config.document import Items, Keys
from window_pipeline.config.problems import nearest
from window_pipeline.config.validation import ActionModels

DATA_TIMEOUT_MS = 6 * 3_600_000

_ACTION_KEYS = {field.alias for field in Action.model_fields.values()}
# The keys within these are the user's own names, in which a hyphen stays.
_FREE_MAPS = re.compile(
    r"code|files|options|(runtime|catalog|spark)Options|insertValuesOverride"
    r"|additional(Headers|Columns|DerivedColumns)"
)
_KNOWN_GLOBALS = ("referenceTimestamp", "allowAsRecursiveInput")
_GLOBALS_WITH_CODE = {
    "sparkUDFs": "Use a Python transformer",
    "pythonUDFs": "Use a Python transformer",
    "stateListeners": "Add a NOTIFY or INVOKE_EXTERNAL action",
    "secretProviders": "Write ${NAME}, and export the secret as that variable",
}


def spell_out(profile: Keys, actions: ActionModels) -> list[Finding]:
    """Change `profile` in place. Return what had to be left out of it."""
    _rename(profile, "data-objects", "dataObjects")
    for section in ("connections", "dataObjects", "actions"):
        if isinstance(profile.get(section), Keys):
            profile[section] = _as_list(profile[section])
        entries = profile[section] if isinstance(profile.get(section), Items) else []
        for index, entry in enumerate(entries):
            if not isinstance(entry, Keys):
                continue
            if section != "actions":
                entries[index] = _respelt(entry, str(entry.get("id")))
                continue
            name = type_named(str(entry.get("type")), actions)
            # Which keys go with an unknown type is unknown too, so they are no further errors.
            if name is None:
                _gather_config(entry, but=nearest("type", entry))
            if name and actions[name].works_on_data:
                entry = entries[index] = _respelt(entry, str(entry.get("id")))
                _gather_config(entry)
                _put(entry, "timeoutMs", str(DATA_TIMEOUT_MS))
            if "window" not in profile:
                _put(entry, "condition", Condition.ON_CLOSING.value)
                _put(entry, "executionOrder", "0")
    return _trim_globals(profile)


def _as_list(by_id: Keys) -> Items:
    entries = Items(by_id.line)
    for name, entry in by_id.items():
        if isinstance(entry, Keys):
            # A YAML alias or a HOCON substitution may share the object with other entries.
            entry = entry.copied(by_id.lines[name])
            entry["id"], entry.lines["id"] = name, by_id.lines[name]
        entries.append(entry)
        entries.lines.append(by_id.lines[name])
    return entries


def _respelt(node: Any, own_id: str, *, is_free: bool = False) -> Any:
    """A copy with hyphenated keys in camelCase, and `~{id}` filled in."""
    if isinstance(node, Items):
        items = Items(node.line)
        items += [_respelt(item, own_id) for item in node]
        items.lines = list(node.lines)
        return items
    if not isinstance(node, Keys):
        return node.replace("~{id}", own_id) if isinstance(node, str) else node
    keys = Keys(node.line)
    for key, value in node.items():
        name = key if is_free or _camel(key) in node else _camel(key)
        keys[name] = _respelt(value, own_id, is_free=bool(_FREE_MAPS.fullmatch(name)))
        keys.lines[name] = node.lines[key]
    return keys


def _camel(key: str) -> str:
    if "-" not in key:
        return key
    name = re.sub(r"-(\w)", lambda found: found[1].upper(), key)
    return name.replace("ModeCdc", "ModeCDC").replace("StandardSql", "StandardSQL")


def _gather_config(action: Keys, but: str | None = None) -> None:
    _put(action, "config", Keys(action.line))
    config = action["config"]
    for key in [key for key in action if key not in _ACTION_KEYS and key != but]:
        if isinstance(config, Keys) and key not in config:
            config[key], config.lines[key] = action.pop(key), action.lines.pop(key)


def _trim_globals(profile: Keys) -> list[Finding]:
    if not isinstance(profile.get("global"), Keys):
        return []
    given = profile["global"] = _respelt(profile["global"], "")
    findings = []
    for key in [key for key in given if key not in _KNOWN_GLOBALS]:
        del given[key]
        if key in _GLOBALS_WITH_CODE:
            findings.append(Finding(("global",), f"{key} cannot run here", _GLOBALS_WITH_CODE[key]))
        else:
            cause = f"`global.{key}` has no effect here"
            findings.append(Finding(("global",), cause, "Remove it", is_warning=True))
    return findings


def _put(keys: Keys, key: str, default: object) -> None:
    if key not in keys:
        keys[key], keys.lines[key] = default, keys.line


def _rename(keys: Keys, old: str, new: str) -> None:
    if old in keys and new not in keys:
        keys[new], keys.lines[new] = keys.pop(old), keys.lines.pop(old)
