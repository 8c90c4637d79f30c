"""Pieces of the pictures that we lay out ourselves. All text is escaped here."""

import re
from collections.abc import Iterable
from html import escape

from hloexplorer.render import front_end, palette

CHARACTER_WIDTH = 6.2


def element(tag: str, *content: str, **settings: object) -> str:
    """`content` is markup. A setting's underscores become hyphens, and `kind` is its class."""
    written = "".join(
        f' {"class" if key == "kind" else key.replace("_", "-")}="{escape(str(value))}"'
        for key, value in settings.items()
        if value is not None
    )
    return f"<{tag}{written}>{''.join(content)}</{tag}>"


def text(words: str, x: float, y: float, kind: str | None = None, **settings: object) -> str:
    return element("text", escape(words), x=x, y=y, kind=kind, **settings)


def rect(x: float, y: float, width: float, height: float, kind: str, **settings: object) -> str:
    return element("rect", x=x, y=y, width=width, height=height, kind=kind, **settings)


def inked(state: str | None, *content: str, **settings: object) -> str:
    """A group drawn in the colour of one of the palette's states."""
    return element("g", *content, kind=state and f"hx-inked hx-{state}", **settings)


def fill_of(opcode: str) -> str:
    return f"fill: var(--hx-{palette.family(opcode)})"


def diagram(
    parts: Iterable[str], width: float, height: float, label: str, *, shrinks: bool = False
) -> str:
    """In a narrow window it scrolls, unless it `shrinks`."""
    fitting = (
        {
            "viewBox": f"0 0 {width} {height}",
            "style": "max-width: 100%; min-width: 760px; height: auto",
        }
        if shrinks
        else {}
    )
    svg = element(
        "svg", *parts, kind="hx-diagram", width=width, height=height, aria_label=label, **fitting
    )
    return element("div", svg, kind="hx-scroll")


def sentences(lines: Iterable[str], *, is_bad: bool = False) -> str:
    paragraphs = (element("p", escape(line)) for line in lines if line)
    return element("div", *paragraphs, kind="hx-says" + " hx-bad" * is_bad)


def standalone(markup: str) -> str:
    """The diagram in this markup as an SVG document, with the styles that a widget would bring."""
    svg = markup[markup.index("<svg") : markup.index("</svg>") + len("</svg>")]
    size = dict(re.findall(r' (width|height)="([\d.]+)"', svg[: svg.index(">")]))
    style = element("style", escape(front_end.stylesheet("diagrams.css")))
    ground = element("rect", width="100%", height="100%", fill="white")
    return element("svg", style, ground, svg, kind="hx", xmlns="http://www.w3.org/2000/svg", **size)
