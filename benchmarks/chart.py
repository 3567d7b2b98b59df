"""The races as a bar chart."""

from __future__ import annotations

from collections.abc import Mapping

from measuring import Figures

_ROW, _LEFT, _BAR = 24, 130, 440


def as_svg(races: Mapping[int, Mapping[str, Figures]], ours: str) -> str:
    parts, y = [], 0
    for rows, found in races.items():
        shown = sorted((f.wall, name) for name, f in found.items() if "one file" not in name)
        y += _ROW + 6
        parts.append(
            f'<text x="10" y="{y}" font-weight="bold">{rows:,} payments, in seconds</text>'
        )
        for wall, name in shown:
            y += _ROW
            width, colour = _BAR * wall / shown[-1][0], "#4f43dd" if name == ours else "#a9adb8"
            parts += [
                f'<text x="{_LEFT - 8}" y="{y}" text-anchor="end">{name}</text>',
                f'<rect x="{_LEFT}" y="{y - 14}" width="{width:.0f}" height="18" fill="{colour}"/>',
                f'<text x="{_LEFT + width + 6:.0f}" y="{y}">{wall:.1f}</text>',
            ]
    size = f'width="{_LEFT + _BAR + 60}" height="{y + 16}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([opening, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
