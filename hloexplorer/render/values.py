"""What a run as written gave, as HTML."""

from collections.abc import Sequence
from html import escape

from hloexplorer.render.reasons import panel_html
from hloexplorer.run.evaluation import Evaluation, array_text

_MOST_ROWS = 64


def table_html(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the headings."""
    lines = (
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)
        for tag, cells in zip(["th"] + ["td"] * len(rows), rows[: _MOST_ROWS + 1], strict=False)
    )
    more = f"<p>And {len(rows) - 1 - _MOST_ROWS:,} more rows.</p>" * (len(rows) > _MOST_ROWS + 1)
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>{more}"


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
    return panel_html("values", f"<p>{escape(' '.join(now.sentences()))}</p>{table_html(rows)}")
