"""File formats, by the name that a FileSpec gives.

Start at `base.py`, which says what a format provides. Each folder implements that.
"""

from window_pipeline.config.registry import Registry
from window_pipeline.records.formats.base import Format

FORMATS: Registry[Format] = Registry(
    "window_pipeline.formats",
    {
        "CSV": "window_pipeline.records.formats.delimited:CSV",
        "DELIMITED": "window_pipeline.records.formats.delimited:DELIMITED",
        "FIXED_WIDTH": "window_pipeline.records.formats.fixed_width:FIXED_WIDTH",
        "JSON": "window_pipeline.records.formats.json:JSON",
        "JSONL": "window_pipeline.records.formats.json:JSONL",
        "XML": "window_pipeline.records.formats.xml:XML",
        "XLSX": "window_pipeline.records.formats.xlsx:XLSX",
        "PARQUET": "window_pipeline.records.formats.columnar:PARQUET",
        "AVRO": "window_pipeline.records.formats.columnar:AVRO",
        "NACHA": "window_pipeline.records.formats.nacha:NACHA",
        "ISO20022": "window_pipeline.records.formats.iso20022:ISO20022",
        "ISO20022_DEBIT": "window_pipeline.records.formats.iso20022:ISO20022_DEBIT",
        "BAI2": "window_pipeline.records.formats.bai2:BAI2",
        "KEY_VALUE": "window_pipeline.records.formats.key_value:KEY_VALUE",
        "SWIFT_MT": "window_pipeline.records.formats.swift:SWIFT_MT",
    },
)
