"""What stands above the real compiler's trace: a choice of module, and a chart of its counts."""

from collections.abc import Callable
from html import escape

import ipywidgets as widgets

from hloexplorer.compiler.dumps import load_dump
from hloexplorer.compiler.traces import CompilerTrace
from hloexplorer.notebook.picture import Picture
from hloexplorer.notebook.tool import button, row
from hloexplorer.render.diagrams.chart import chart_html
from hloexplorer.units import size_text

_COUNTED_UNASKED_BYTES = 100_000_000


class CompilerHeader(widgets.VBox):  # type: ignore[misc]
    def __init__(
        self,
        trace: CompilerTrace,
        move_to: Callable[[int], None],
        open_trace: Callable[[CompilerTrace], None],
    ) -> None:
        self._first, self._step = trace, 0
        self._chart = Picture(lambda key: move_to(int(key)) if key else None)
        self._count = button("", self._count_all)
        menu = widgets.Dropdown(options=trace.modules, value=trace.name, layout={"width": "420px"})
        menu.layout.display = None if len(trace.modules) > 1 and trace.is_outermost else "none"
        menu.observe(lambda change: open_trace(self._opened(change["new"])), "value")
        self._notes = widgets.HTML()
        super().__init__([row(menu, self._count), self._notes, self._chart])
        self._opened(trace.name)

    def _opened(self, name: str) -> CompilerTrace:
        first = self._first
        self._trace = first if name == first.name else load_dump(first.directory, name)
        notes = self._trace.compilation.notes
        self._notes.value = "".join(f'<p class="hx hx-quiet">{escape(each)}</p>' for each in notes)
        self._counts: list[tuple[int, int]] = []
        self._chart.markup, self._step = "", 0
        size = sum(each.path.stat().st_size for each in self._trace.files)
        self._count.description = f"Chart the counts, which reads all {size_text(size)}"
        self._count.layout.display = None
        if size <= _COUNTED_UNASKED_BYTES:
            self._count_all()
        return self._trace

    def _count_all(self) -> None:
        self._counts = list(map(self._trace.counts_at, range(len(self._trace.files))))
        self._count.layout.display = "none"
        self.show_step(self._step)

    def show_step(self, step: int) -> None:
        self._step = step
        if self._counts:
            self._chart.markup = chart_html(self._trace, self._counts, step)
