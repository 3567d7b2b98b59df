"""An action type and a format for Window Pipeline."""

from window_pipeline.records.formats.base import Format

PAIRS = Format(extension="txt", reader="acme_plugin.pairs:read", writer="acme_plugin.pairs:Writer")
