"""Progress as HTML that leaves nothing behind."""

from collections.abc import Callable
from html import escape
from typing import Any

from IPython import get_ipython
from IPython.display import display

from hloexplorer.progress import Progress


class HtmlProgress(Progress):
    def __init__(self, write: Callable[[str], None]) -> None:
        super().__init__()
        self._write = write

    def show(self, message: str, fraction: float) -> None:
        self._write(f'<progress value="{fraction:.2f}"></progress> {escape(message)}')

    def close(self) -> None:
        self._write("")


class CellProgress(HtmlProgress):
    """In the running cell's output, once the work has proved long enough to need it."""

    def __init__(self, meanwhile: str = "") -> None:
        """`meanwhile` is HTML to look at under the bar, from the start."""
        super().__init__(self._display)
        self._handle: Any = None
        self._meanwhile = meanwhile
        if meanwhile:
            self.show("Starting", 0)

    def _display(self, html: str) -> None:
        html = html and f"<div>{html}</div>{self._meanwhile}"
        if self._handle:
            self._handle.update({"text/html": html}, raw=True)
        elif html and hasattr(get_ipython(), "kernel"):
            self._handle = display({"text/html": html}, raw=True, display_id=True)
