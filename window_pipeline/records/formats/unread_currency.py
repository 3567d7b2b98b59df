"""A currency column that a spec has no field for. Unread, 5,000 pesos would be paid as dollars.

It is only compared with the amount's currency, so whatever cannot be read there is no fault.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache

from window_pipeline.config.spec import FieldSpec

UNREAD_CURRENCY = FieldSpec(name="currency", required=False)
"""A reader may find this after the spec's own fields."""

_NAME = re.compile(
    r"(?i)\s*(?:(?:(?:pay|payment|payout|transaction|amount)[ _.-]?)?(?:currency|ccy|curr?)"
    r"(?:[ _.-]?(?:code|iso))?|währung|waehrung|devise|moneda|moeda|valuta|waluta)\s*"
)


def currency_column(names: Iterable[str]) -> str | None:
    """Of several, none is known to be the amount's."""
    found = [name for name in names if len(name) < 50 and _NAME.fullmatch(name)]
    return found[0] if len(found) == 1 else None


def currency_named(text: str) -> str | None:
    """The code of the currency that ISO 4217 gives that code, number or name."""
    return _codes().get(text.casefold())


@cache
def _codes() -> dict[str, str]:
    import pycountry

    return {
        word.casefold(): one.alpha_3
        for one in pycountry.currencies
        for word in (one.alpha_3, one.numeric, one.name)
    }
