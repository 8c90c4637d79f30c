"""Instruction and fusion counts along the real compiler's passes."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby

from hloexplorer.render.diagrams import drawing
from hloexplorer.render.diagrams.drawing import element, inked, rect, text
from hloexplorer.rewrite.trace import Trace
from hloexplorer.units import shortened

_LEFT, _WIDTH, _TOP, _BAND, _NARROWEST = 92, 940, 22, 44, 6


def chart_html(trace: Trace, counts: Sequence[tuple[int, int]], step: int) -> str:
    """`counts` has an entry for each module, from the start module on."""
    pitch = max(_NARROWEST, _WIDTH / len(counts))
    bottom = _TOP + 2 * _BAND
    parts = [*_pipelines(trace, pitch, bottom)]
    for row, (title, state) in enumerate((("instructions", "new"), ("fusions", "matched"))):
        values = [each[row] for each in counts]
        floor, scale = _TOP + (row + 1) * _BAND - 4, (_BAND - 10) / max(1, *values)
        outline = "".join(f"V{floor - value * scale:.1f}h{pitch:.2f}" for value in values)
        area = element("path", d=f"M{_LEFT} {floor}{outline}V{floor}z", kind="hx-bar")
        label = text(title, 8, floor - 20, "hx-note")
        parts.append(inked(state, area, label, text(f"{values[step]:,}", 8, floor - 5, "hx-title")))
    names = ["the start", *(each.pass_name for each in trace.steps)]
    for number, (name, (instructions, fusions)) in enumerate(zip(names, counts, strict=True)):
        tip = f"Step {number}, {name}: {instructions:,} instructions, {fusions:,} fusions"
        column = rect(_LEFT + number * pitch, _TOP - 4, pitch, bottom - _TOP + 4, "hx-target")
        parts.append(element("g", element("title", escape(tip)), column, data_key=number))
    x = _LEFT + (step + 0.5) * pitch
    parts.append(
        inked(
            "chosen",
            element("path", d=f"M{x:.1f} {_TOP - 4}V{bottom}", kind="hx-line"),
            data_focus="",
        )
    )
    size = _LEFT + pitch * len(counts) + 8, bottom + 4
    return drawing.diagram(parts, *size, "Counts along the passes", shrinks=pitch > _NARROWEST)


def _pipelines(trace: Trace, pitch: float, bottom: int) -> Iterator[str]:
    left = _LEFT + pitch
    for number, (heading, steps) in enumerate(groupby(each.heading for each in trace.steps)):
        width = pitch * len(list(steps))
        yield rect(left, 2, width, bottom, "hx-ground") * (number % 2 == 0)
        room = int(width / drawing.CHARACTER_WIDTH)
        yield text(shortened(heading, room), left + 2, 14, "hx-note") * (room > 5)
        left += width
