"""Where a partition's files are. Importing this loads no client."""

from __future__ import annotations

import re
from collections.abc import Sequence
from posixpath import join
from urllib.parse import unquote

from window_pipeline.config.data.data_objects import FileObject
from window_pipeline.config.globs import matches
from window_pipeline.errors import PipelineError
from window_pipeline.tables.base import PartitionValues

NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
"""Null, as Hive and Spark write it in a folder's name."""

_TOKEN = re.compile(r"%(\w+)(?::([^%]*))?%")
_UNSAFE = re.compile(r"""[\x00-\x1f"#%'*/:=?\\\x7f{\[\]^]""")
_UNFINISHED = (".part", ".filepart", ".partial", ".tmp", ".crdownload", "._COPYING_")
_LITTER = ("thumbs.db", "desktop.ini")


def narrowed(wanted: Sequence[PartitionValues], columns: Sequence[str]) -> list[dict[str, str]]:
    """The selection in these columns alone. Empty if that is everything."""
    spelled = {name.lower(): name for name in columns}
    found = [
        {spelled[name.lower()]: str(text) for name, text in one.items() if name.lower() in spelled}
        for one in wanted
    ]
    return list({frozenset(one.items()): one for one in found}.values()) if all(found) else []


def is_among(values: PartitionValues, wanted: Sequence[PartitionValues]) -> bool:
    return any(one.items() <= values.items() for one in wanted)


def as_text(values: PartitionValues) -> str:
    """As `run --partition` takes it."""
    return "/".join(map("=".join, values.items()))


def is_hidden(name: str) -> bool:
    is_private = name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)
    return is_private or name.endswith(_UNFINISHED) or name.lower() in _LITTER


def layout_fault(settings: FileObject) -> str | None:
    named = [token[1] for token in _TOKEN.finditer(settings.partition_layout or "")]
    if settings.partition_layout and sorted(named) != sorted(settings.partitions):
        return "`partitionLayout` must name each of `partitions` once, as %NAME% or %NAME:REGEX%"
    try:
        Layout(settings)
    except re.error as error:
        return f"`partitionLayout` has a faulty pattern: {error.msg}. Correct it"
    return None


class Layout:
    """What follows the layout's last '/' is the start of each file's name."""

    def __init__(self, settings: FileObject) -> None:
        self._settings = settings
        self._columns = settings.partitions
        hive = "".join(f"{name}=%{n}%/" for n, name in enumerate(self._columns))
        custom = settings.partition_layout
        pieces = _TOKEN.split(custom.lstrip("/") if custom else hive)
        self._texts: list[str] = pieces[::3]
        self._order = [name if custom else self._columns[int(name)] for name in pieces[1::3]]
        groups = [f"(?P<v{n}>{regex or '[^/]+?'})" for n, regex in enumerate(pieces[2::3])]
        if groups and not self._texts[-1] and not pieces[-2]:
            groups[-1] = f"(?P<v{len(groups) - 1}>[^/.]+)"
        texts = [re.escape(text).replace(r"\*", "[^/]*") for text in self._texts]
        self._pattern = re.compile("".join(map(str.__add__, texts, [*groups, "[^/]*"])), re.I)
        self.depth = "".join(self._texts).count("/")

    def values_in(self, path: str) -> PartitionValues | None:
        """None for a file that is not one of the data object's."""
        found = self._pattern.fullmatch(path)
        if not (found and matches(path.rpartition("/")[2], self._settings.file_name)):
            return None
        values = {name: unquote(found[f"v{n}"]) for n, name in enumerate(self._order)}
        return {name: values[name] for name in self._columns}

    def path_of(self, name: str, values: PartitionValues) -> str:
        given = {column.lower(): text for column, text in values.items()}
        if missing := [column for column in self._columns if column.lower() not in given]:
            raise PipelineError(
                f"{self._settings.id!r} is partitioned by {missing[0]!r}, for which {name} has no "
                "value. Partition the input likewise, or select a partition."
            )
        if name in ("", ".", "..") or "/" in name or "\0" in name:
            raise PipelineError(
                f"{name!r} cannot be a file's name. Check `filenameExtractorRegex`."
            )
        texts = [_escaped(given[column.lower()]) for column in self._order]
        start = "".join(map(str.__add__, self._texts, [*texts, ""])).replace("*", "")
        folder, _, prefix = start.rpartition("/")
        return join(folder, name if name.startswith(prefix) else prefix + name)


def _escaped(value: str) -> str:
    text = _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", value) or NO_VALUE
    return "%2E" * len(text) if text in (".", "..") else text
