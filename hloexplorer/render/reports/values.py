"""What a run as written gave, as HTML."""

from collections.abc import Sequence
from html import escape

from hloexplorer.debugging.blaming.finding import Blame, index_text
from hloexplorer.ir.module import Key
from hloexplorer.render.graphs.highlights import Mark
from hloexplorer.render.reports.comparison import table_html
from hloexplorer.render.reports.reasons import panel_html
from hloexplorer.run.evaluation import Evaluation, array_text, summary_text

_MOST_ROWS = 64


def _table(rows: Sequence[Sequence[str]]) -> str:
    more = len(rows) - 1 - _MOST_ROWS
    table = table_html(rows[: _MOST_ROWS + 1], text_columns=len(rows[0]))
    return table + f"<p>And {more:,} more rows.</p>" * (more > 0)


def evaluation_html(now: Evaluation, start: Evaluation | None = None) -> str:
    """With the run of a trace's start module, each output says whether it is still the same."""
    rows = [["Device", "Output", "Values", *["Against step 0"] * bool(start)]]
    for device, arrays in enumerate(now.outputs):
        for number, array in enumerate(arrays):
            rows.append([str(device), f"#{number}", array_text(array)])
            if start:
                earlier = start.outputs[device][number]
                is_same = earlier.tobytes() == array.tobytes()
                rows[-1].append("✓ the same bits" if is_same else f"≠ {array_text(earlier)}")
    return panel_html("values", f"<p>{escape(' '.join(now.sentences()))}</p>{_table(rows)}")


def value_marks(evaluation: Evaluation, device: int) -> dict[Key, Mark]:
    marks = {}
    for key, summary in evaluation.summaries[device].items():
        is_first = evaluation.first_nan_at == (device, *key)
        is_special = (summary.nan_count or summary.inf_count) and key not in evaluation.literals
        state = "special" if is_special else "value"
        marks[key] = Mark("FIRST NaN · " * is_first + summary_text(summary), state)
    return marks


def blame_html(found: Blame) -> str:
    rows = [("", "Value"), *found.rows()]
    notes = "".join(f'<p class="hx-quiet">{escape(note)}</p>' for note in found.notes)
    table = _table(rows) * (len(rows) > 1)
    return panel_html("blame", f"<p><b>{escape(found.headline)}</b></p>{table}{notes}")


def blame_marks(found: Blame, side: int) -> dict[Key, Mark]:
    marks = {}
    for key, (text, element, _) in found.values[side].items():
        marks[key] = Mark(f"{index_text(element)} = {text}" if element else text, "value")
    return marks
