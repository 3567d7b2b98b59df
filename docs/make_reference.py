"""Writes reference.md from the configuration models: python docs/make_reference.py"""

import json
import textwrap
from pathlib import Path

from window_pipeline.engines.dialect.expressions import function_names
from window_pipeline.project.json_schema import ROOTS, json_schema

HEAD = """\
# Configuration reference

Every key, generated from the models by `docs/make_reference.py`. What they mean is on the pages
that the [README](../README.md#docs) lists.

| Where | Holds |
|---|---|
| `profiles/` | [Profile](#profile) |
| `specs/` | [FileSpec](#filespec) |
| `integrations/` | [Integration](#integration) |
| `settings.yaml` | [Settings](#settings) |
"""


def described(shape, definitions):
    if "$ref" in shape:
        title = definitions[shape["$ref"].rpartition("/")[2]]["title"]
        return f"[{title}](#{title.lower()})"
    if "title" in shape:
        return shape["title"]
    if "anyOf" in shape:
        if names := shape["anyOf"][0].get("enum"):
            return ", ".join(f"`{json.dumps(name)[1:-1]}`" for name in names)
        return " or ".join(described(one, definitions) for one in shape["anyOf"])
    if "items" in shape:
        return f"list of {described(shape['items'], definitions)}"
    return f"map to {described(shape['additionalProperties'], definitions)}"


def section(model, definitions):
    lines = [f"## {model['title']}", ""]
    if keys := {key: one for key, one in model["properties"].items() if key != "type"}:
        lines += ["| Key | Value | Default |", "|---|---|---|"]
    for key, field in keys.items():
        default = json.dumps(field["default"]).strip('"') if "default" in field else ""
        default = "required" if key in model["required"] else default and f"`{default}`"
        shape = field["anyOf"][0] if "anyOf" in field else field
        lines.append(f"| `{key}` | {described(shape, definitions)} | {default} |")
    if cases := model.get("allOf"):
        lines += [*[""] * bool(keys), "| `type` | Its keys |", "|---|---|"]
    for case in cases or ():
        names = ", ".join(f"`{name}`" for name in case["if"]["properties"]["type"]["enum"])
        target = case["then"].get("properties", {}).get("config", case["then"])
        lines.append(f"| {names} | {described(target, definitions)} |")
    return "\n".join(lines if lines[2:] else [*lines, "Only `type`."]) + "\n"


def page():
    sections = {}
    for root in ROOTS.values():
        definitions = json_schema(root)["definitions"]
        for model in definitions.values():
            text = section(model, definitions)
            if sections.setdefault(model["title"], text) != text:
                raise ValueError(f"Two models are called {model['title']}. Rename one.")
    del sections["ActionSettings"]  # Each type has its own.
    functions = textwrap.fill(", ".join(f"`{name}`" for name in function_names()), 100)
    about = "Those that the [embedded engine](engines.md#sql) translates:"
    return "\n".join([HEAD, *sections.values(), f"## SQL functions\n\n{about}\n\n{functions}\n"])


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(page())
