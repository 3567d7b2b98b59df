"""The columns that a data object declares. Importing this loads no client."""

from __future__ import annotations

from window_pipeline.config.data.data_objects import DataObject, RowFile, RowObject
from window_pipeline.config.data.ddl import parse_columns


def declared_columns(settings: DataObject) -> list[tuple[str, str]]:
    """Each column's name and type, as a read gives them. Empty without a `schema`."""
    if not (isinstance(settings, RowObject) and settings.ddl):
        return []
    columns = [(column.name, str(column.type)) for column in parse_columns(settings.ddl)]
    if isinstance(settings, RowFile):
        known = {name.lower() for name, _ in columns}
        more = filter(None, (*settings.partitions, settings.filename_column))
        columns += [(name, "string") for name in more if name.lower() not in known]
    return columns
