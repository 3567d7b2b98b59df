"""Smart Data Lake Builder's files: `profiles/NAME.conf` is the feed NAME.

`syntax.py` parses the text, and `resolving.py` merges keys and fills in substitutions.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from window_pipeline.config.document import Keys, decode
from window_pipeline.config.hocon.resolving import ABSENT, Resolver, finished
from window_pipeline.config.hocon.syntax import Object, Parser
from window_pipeline.config.problems import ConfigError, Problem, nearest

HOCON_SUFFIX = ".conf"
LOCAL_SPARK = "local-spark"
"""The engine of code that needs Spark, in a project that names none."""

_SECTIONS = ("connections", "dataObjects", "data-objects", "actions", "global")
_OUR_KEYS = ("name", "description", "owners", "status", "renamedFrom", "retired", "dailyPartitions")
_OF_A_WINDOW = ("window", "frequency")


class ConfFiles:
    """SDLB reads all of its files as one, so a substitution may name a value in any of them."""

    def __init__(self, root: Path, paths: Sequence[Path]) -> None:
        self._root = root
        self._paths = paths
        self._resolvers: dict[Path, Resolver] = {}
        self._top_keys: dict[Path, dict[str, int]] = {}

    def feed(self, path: Path) -> tuple[list[Keys], list[Problem]]:
        profile = Keys(1)
        profile["id"], profile.lines["id"] = path.stem, 1
        problems = []
        try:
            resolver = self._resolver(path)
            for key, line in self._top_keys[path].items():
                # Files from before `schedule` was ours may have a plain value of that name.
                is_schedule = key == "schedule" and isinstance(resolver.at((key,)), Keys)
                if is_schedule or key in (*_SECTIONS, *_OUR_KEYS):
                    if (value := finished(resolver.at((key,)))) is not ABSENT:
                        profile[key], profile.lines[key] = value, line
                elif key in _OF_A_WINDOW and _has_times(resolver.at((key,))):
                    cause = f"a .conf file is a feed, so `{key}` would have no effect"
                    remedy = (
                        'Write `schedule { cron = "0 2 * * *" }`, or a window in a YAML profile'
                    )
                    problems.append(Problem(self._shown(path), line, cause, remedy))
                # Other keys hold values for substitutions, unless they are a section misspelt.
                elif (meant := nearest(key, _SECTIONS[:-1])) and abs(len(meant) - len(key)) < 2:
                    cause, remedy = f"{key!r} is not read", f"Did you mean {meant!r}?"
                    problems.append(Problem(self._shown(path), line, cause, remedy, True))
        except ConfigError as error:
            return [], error.problems
        _lift_spark_options(profile)
        return [profile] if self._top_keys[path] else [], problems

    def _resolver(self, path: Path) -> Resolver:
        def elsewhere(keys: tuple[str, ...], line: int) -> Any:
            for other in self._paths:
                # That file's own faults are reported when it is read.
                with suppress(ConfigError):
                    if other != path and (found := self._resolver(other).at(keys)) is not ABSENT:
                        return finished(found, line)
            return ABSENT

        if path not in self._resolvers:
            tree = self._parsed(path, (), None)
            self._resolvers[path] = Resolver(tree, self._shown(path), elsewhere)
            self._top_keys[path] = {field.key: field.value.line for field in tree.fields}
        return self._resolvers[path]

    def _parsed(self, path: Path, including: tuple[Path, ...], line: int | None) -> Object:
        file = self._shown(path)

        def include(name: str, is_required: bool, at: int) -> Object:
            named = [path.parent / name, path.parent / f"{name}{HOCON_SUFFIX}", self._root / name]
            target = next((each.resolve() for each in named if each.is_file()), None)
            if target in (path, *including):
                raise ConfigError([Problem(file, at, f"{name} includes itself", "Remove it")])
            if target is None and is_required:
                raise ConfigError([Problem(file, at, f"there is no file {name}", "Add it")])
            return self._parsed(target, (*including, path), line or at) if target else Object(())

        try:
            text = decode(path.read_bytes())
        except OSError as error:
            cause = f"cannot be read ({error.strerror})"
            raise ConfigError([Problem(file, 1, cause, "Check its rights")]) from None
        except UnicodeDecodeError:
            raise ConfigError([Problem(file, 1, "is not text", "Save it as UTF-8")]) from None
        return Parser(text, file, include, line).document()

    def _shown(self, path: Path) -> str:
        return (
            path.relative_to(self._root) if path.is_relative_to(self._root) else path
        ).as_posix()


def _lift_spark_options(profile: Keys) -> None:
    """SDLB's `global.sparkOptions` are those of the Spark that it starts by itself."""
    section = profile.get("global")
    connections = profile.get("connections", Keys(profile.line))
    if not (isinstance(section, Keys) and isinstance(connections, Keys)):
        return
    for key in ("sparkOptions", "spark-options"):
        if key in section and LOCAL_SPARK not in connections:
            spark = Keys(line := section.lines[key])
            spark.update(type="SPARK", sparkOptions=_dotted(section.pop(key)))
            spark.lines = dict.fromkeys(spark, line)
            connections[LOCAL_SPARK], connections.lines[LOCAL_SPARK] = spark, line
            profile["connections"] = connections
            profile.lines.setdefault("connections", line)


def _dotted(options: Any) -> Any:
    """HOCON reads `spark.ui.port = 1`, with no quotes, as objects within objects."""
    if not isinstance(options, Keys):
        return options
    flat = Keys(options.line)
    for key, value in options.items():
        inner = _dotted(value) if isinstance(value, Keys) else {"": value}
        flat.update({f"{key}.{rest}".removesuffix("."): one for rest, one in inner.items()})
    flat.lines = dict.fromkeys(flat, options.line)
    return flat


def _has_times(value: Any) -> bool:
    """Otherwise a key of that name is just a value for substitutions."""
    keys = [key.lower() for key in value] if isinstance(value, Keys) else []
    return any(word in key for key in keys for word in ("frequency", "cron", "recurring"))
