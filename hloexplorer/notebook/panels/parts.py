"""The panels that take out part of a module: to run one step alone, or for a bug report."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import ipywidgets as widgets

from hloexplorer.debugging.extracting.extract import extract
from hloexplorer.notebook.background import BackgroundJob
from hloexplorer.notebook.panels.text import file_html
from hloexplorer.notebook.tool import Tool, button, row
from hloexplorer.render.graphs.highlights import Mark
from hloexplorer.render.reports.comparison import comparison_html
from hloexplorer.run.compare import compare
from hloexplorer.run.comparison import Comparison

if TYPE_CHECKING:
    from hloexplorer.notebook.explorer import Explorer


class RunStepPanel(Tool):
    def __init__(self, explorer: Explorer) -> None:
        super().__init__(explorer)
        self._shown = explorer.view.shown_step
        hint = "Compares and times only the rewritten region, on seeded values at its edge."
        self._job = BackgroundJob("Run the region", hint, self._work, comparison_html)
        self.children = [self._job]

    def _work(self) -> Callable[[], Comparison]:
        trace, step = self.explorer.trace, self.explorer.step
        return lambda: compare(extract(trace, step=step))

    def show_step(self) -> None:
        if self._shown is not self.explorer.view.shown_step:
            self._shown = self.explorer.view.shown_step
            self._job.forget()


class ExtractPanel(Tool):
    def __init__(self, explorer: Explorer) -> None:
        super().__init__(explorer)
        self._names: list[str] = []
        self._add = button("Add the selected one", self._add_selected)
        self._with_all = widgets.Checkbox(description="With all that they depend on", indent=False)
        self._with_all.layout.width = "auto"
        self._status, self._output = widgets.Label(), widgets.HTML()
        self.on_choice(self._with_all, lambda _: explorer.refresh())
        controls = row(self._add, button("Clear", self._clear), self._with_all, self._status)
        self.children = [controls, self._output]

    def _add_selected(self) -> None:
        self._names = list(dict.fromkeys([*self._names, self.explorer.view.selected]))
        self.explorer.refresh()

    def _clear(self) -> None:
        self._names = []
        self.explorer.refresh()

    def show_step(self) -> None:
        view = self.explorer.view
        nodes = list(filter(None, map(view.graph.find, self._names)))
        view.overlay = {(n.computation.name, n.name): Mark("to extract", "near") for n in nodes}
        self._names = [node.name for node in nodes]

    def show_selection(self) -> None:
        view = self.explorer.view
        self._add.disabled, self._output.value = not view.has(view.selected), ""
        names = self._names or [view.selected] * view.has(view.selected)
        self._status.value = ", ".join(names) or "Click an instruction."
        if names:
            small = extract(self.explorer.module, names, dependencies=self._with_all.value)
            self._output.value = file_html(f"{names[-1]}.hlo", str(small))
