"""Header and footer templates, such as `TRL,{recordCount:6},{totalAmount}`."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from decimal import Decimal

from window_pipeline.config.base import Invalid
from window_pipeline.config.patterns import WINDOW_PLACEHOLDERS
from window_pipeline.errors import PipelineError
from window_pipeline.records.contract import RenderRequest, Totals

_PLACEHOLDER = re.compile(r"\{\{\s*([^{}]*?)\s*\}\}|(?<!\$)\{([^{}]*)\}")


def _split(match: re.Match[str]) -> tuple[str, int | None]:
    inside = match[1] or match[2] or ""
    sized = re.fullmatch(r"(.+):([1-9][0-9]{0,2})", inside)
    return (sized[1], int(sized[2])) if sized else (inside, None)


def _total_names(amount_fields: Collection[str]) -> dict[str, tuple[str, bool]]:
    """Each placeholder for a total: its field, and whether the decimal point is left out."""
    names: dict[str, tuple[str, bool]] = {}
    for field in amount_fields:
        names |= {f"total.{field}": (field, False), f"totalCents.{field}": (field, True)}
        if len(amount_fields) == 1:
            names |= {"totalAmount": (field, False), "totalCents": (field, True)}
    return names


def check_template(template: str, amount_fields: Collection[str]) -> None:
    known = [*WINDOW_PLACEHOLDERS, "timestamp", "recordCount", *_total_names(amount_fields)]
    for match in _PLACEHOLDER.finditer(template):
        if _split(match)[0] not in known:
            remedy = f"Use one of {', '.join(f'{{{name}}}' for name in known)}"
            raise Invalid(f"{match[0]} is not a placeholder here", remedy)


def template_lines(template: str | None) -> list[str]:
    return re.split(r"\r\n|\r|\n", template.rstrip("\r\n")) if template else []


def fill_line(line: str, request: RenderRequest, records: int, totals: Totals) -> str:
    values: dict[str, str | Decimal] = {
        "timestamp": f"{request.now:%Y%m%d%H%M%S}",
        **request.variables,
        "recordCount": Decimal(records),
    }
    for name, (field, in_cents) in _total_names(totals).items():
        values[name] = Decimal(f"{totals[field]:f}".replace(".", "")) if in_cents else totals[field]
    return _PLACEHOLDER.sub(lambda match: _filled(match, values), line)


def _filled(match: re.Match[str], values: Mapping[str, str | Decimal]) -> str:
    name, width = _split(match)
    if name not in values:
        raise PipelineError(f"{match[0]} has no value here. Remove it from the template.")
    value = values[name]
    text = value.ljust(width or 0) if isinstance(value, str) else f"{value:f}".zfill(width or 0)
    if width and len(text) > width:
        raise PipelineError(f"{match[0]} needs {len(text)} characters. Widen it in the template.")
    return text
