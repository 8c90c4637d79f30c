"""A comparison as HTML, with a plot of its timings."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

from hloexplorer.render import front_end
from hloexplorer.render.reports.downloads import download_links, with_svg_link
from hloexplorer.run import tables
from hloexplorer.run.comparison import Comparison
from hloexplorer.run.timing import Timing
from hloexplorer.units import duration_text

_SIGNS = {"identical": "✓", "close": "≈", "inconclusive": "?", "different": "✗"}
_WIDTH, _LEFT, _RIGHT, _ROW = 460, 74, 26, 30
_TICKS = 4


def comparison_html(result: Comparison) -> str:
    speed = " ".join(map(escape, tables.speed_sentences(result)))
    notes = "".join(f"<li>{escape(note)}</li>" for note in result.notes)
    verdict = f'<span class="hx-verdict">{_SIGNS[result.verdict]} {result.verdict}</span>'
    files = download_links(f"{result.function}-comparison", result.to_csv(), result.to_json())
    setting = f'<span class="hx-quiet">{escape(tables.setting(result))} {files}</span>'
    timings = ""
    if result.timings:
        figures = table_html(tables.timing_rows(result), text_columns=1) + with_svg_link(
            f"{result.function}-timings", _plot(result.timings), tables.subject(result)
        )
        timings = f'<h4>Timings</h4><p>{speed}</p><div class="hx-timings">{figures}</div>'
    if kernels := tables.kernel_rows(result):
        table, state = table_html(kernels, text_columns=2), "open" * (result.backend == "gpu")
        timings += f"<details {state}><summary>Time in each kernel</summary>{table}</details>"
    return f"""<style>{front_end.stylesheet("report.css", "plots.css")}</style>
<div class="hx hx-report" data-verdict="{result.verdict}">
<p>{verdict} {tables.verdict_meaning(result)} {setting}</p>
<div class="hx-results">{table_html(tables.result_rows(result), text_columns=3)}</div>
{timings}<ul class="hx-notes">{notes}</ul></div>"""


def table_html(rows: Sequence[Sequence[str]], text_columns: int) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        kinds = ["hx-words"] * text_columns + ["hx-figure"] * (len(cells) - text_columns)
        inner = (
            f'<{tag} class="{k}">{escape(c)}</{tag}>' for k, c in zip(kinds, cells, strict=True)
        )
        return f"<tr>{''.join(inner)}</tr>"

    body = "".join(row(cells, "td") for cells in rows[1:])
    return f"<table><thead>{row(rows[0], 'th')}</thead><tbody>{body}</tbody></table>"


def _plot(timings: Mapping[str, Timing]) -> str:
    """A dot for each run, over a bar for the middle half and a line at the median."""
    slowest = max(float(np.quantile(timing.seconds, 0.95)) for timing in timings.values())
    magnitude = 10 ** np.floor(np.log10(slowest / _TICKS))
    tick = next(
        n * magnitude
        for n in (1, 1.5, 2, 2.5, 3, 4, 5, 7.5, 10, 20)
        if n * magnitude * _TICKS >= slowest
    )
    bottom = _ROW * len(timings)

    def x(seconds: float) -> float:
        return round(_LEFT + (_WIDTH - _LEFT - _RIGHT) * min(1, seconds / (tick * _TICKS)), 1)

    marks = []
    for n in range(_TICKS + 1):
        at, label = x(n * tick), duration_text(n * tick) if n else "0"
        more = "≥ " if n == _TICKS else ""
        marks.append(f'<path class="hx-grid" d="M{at} 0V{bottom}"/>')
        marks.append(f'<text x="{at}" y="{bottom + 14}" text-anchor="middle">{more}{label}</text>')
    for row, (label, timing) in enumerate(timings.items()):
        y, (low, high) = _ROW * row + _ROW // 2, map(x, timing.quartiles)
        name = tables.side_name(label)
        dots = "".join(f"M{x(s)} {y + n * 7 % 15 - 7}h0" for n, s in enumerate(timing.seconds))
        marks += [
            f'<text x="{_LEFT - 8}" y="{y + 4}" text-anchor="end">{name}</text>',
            f'<path class="hx-middle" d="M{low} {y}H{high}"/><path class="hx-runs" d="{dots}"/>',
            f'<path class="hx-median" d="M{x(timing.median)} {y - 12}v24"/>',
        ]
    return (
        f'<svg class="hx-plot" width="{_WIDTH}" height="{bottom + 20}" role="img" '
        f'aria-label="The time of each run">{"".join(marks)}</svg>'
    )
