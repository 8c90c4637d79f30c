"""Links that hold a report's files, so that they work without a kernel."""

import re
from html import escape
from urllib.parse import quote

from hloexplorer.render import front_end

_KINDS = {"csv": "text/csv", "json": "application/json", "svg": "image/svg+xml"}
_MARGIN, _TITLE_HEIGHT, _LETTER_WIDTH = 24, 20, 7


def download_link(name: str, text: str) -> str:
    suffix = name.rpartition(".")[2]
    address = f"data:{_KINDS[suffix]},{quote(text, safe=' =/:,;()')}"
    return f'<a download="{escape(name)}" href="{address}">{suffix.upper()}</a>'


def download_links(name: str, csv: str, json: str) -> str:
    compact = re.sub(r"\n *", "", json)
    return f"{download_link(f'{name}.csv', csv)} {download_link(f'{name}.json', compact)}"


def without_links(html: str) -> str:
    """Their files are most of a report's size."""
    return re.sub(r"<a download=[^<]*</a>", "", html)


def with_svg_link(name: str, plot: str, title: str) -> str:
    """The file is on white, with plain colours: slide programs do not know CSS variables."""
    sizes = re.findall(r' (?:width|height)="(\d+)"', plot[: plot.index(">")])
    width, height = (int(size) + 2 * _MARGIN for size in sizes)
    width, height = max(width, 2 * _MARGIN + _LETTER_WIDTH * len(title)), height + _TITLE_HEIGHT
    document = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'font-family="Arial, sans-serif"><style>{front_end.light_stylesheet("plots.css")}</style>'
        '<rect width="100%" height="100%" fill="white"/>'
        f'<text x="{_MARGIN}" y="{_MARGIN + 4}" font-size="13">{escape(title)}</text>'
        f'<g transform="translate({_MARGIN} {_MARGIN + _TITLE_HEIGHT})">{plot}</g></svg>'
    )
    return f'<div class="hx-with-link">{plot}{download_link(f"{name}.svg", document)}</div>'
