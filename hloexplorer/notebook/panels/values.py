"""The panels that run the module: its values on the graph, and the step to blame."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import ipywidgets as widgets

from hloexplorer.debugging.blaming.blame import blame
from hloexplorer.debugging.blaming.finding import Blame
from hloexplorer.errors import HloError
from hloexplorer.notebook.background import BackgroundJob
from hloexplorer.notebook.tool import Tool, button
from hloexplorer.render.reports.reasons import panel_html
from hloexplorer.render.reports.values import blame_html, blame_marks, evaluation_html, value_marks
from hloexplorer.rewrite.trace import Trace
from hloexplorer.run.evaluation import Evaluation, evaluate

if TYPE_CHECKING:
    from hloexplorer.notebook.explorer import Explorer

_CLEARED = "<p>No step changes the results, on the example values or on boundary values.</p>"


class ValuesPanel(Tool):
    def __init__(self, explorer: Explorer) -> None:
        super().__init__(explorer)
        self._trace = explorer.trace
        self._runs: dict[int, Evaluation] = {}
        self._device = widgets.Dropdown(layout={"width": "110px", "flex": "none"})
        self._to_nan = button("Go to the first NaN", self._go_to_first_nan)
        self._table = widgets.HTML()
        hint = "Runs this step's modules as written, and writes each range on the graph."
        self._job = BackgroundJob(
            "Evaluate", hint, self._work, self._keep, [self._device, self._to_nan]
        )
        self.on_choice(self._device, lambda _: explorer.refresh())
        self.children = [self._job, self._table]

    def _work(self) -> Callable[[], dict[int, Evaluation]]:
        trace, step, blamed = self.explorer.trace, self.explorer.step, self.explorer.blamed
        inputs = blamed.inputs if blamed else None
        wanted = sorted({0, max(0, step - 1), step})
        return lambda: {n: evaluate(trace.module_at(n), inputs=inputs) for n in wanted}

    def _keep(self, runs: dict[int, Evaluation]) -> str:
        self._runs = runs
        self.explorer.refresh()
        return ""

    def show_step(self) -> None:
        view = self.explorer.view
        if self._trace is not view.trace:
            self._trace, self._runs = view.trace, {}
            self._job.forget()
        now, earlier = self._runs.get(view.step), self._runs.get(view.step - 1)
        devices = range(len(now.outputs) if now else 1)
        chosen = self._device.value if self._device.value in devices else 0
        self.offer(self._device, [(f"device {n}", n) for n in devices], chosen)
        self._device.layout.display = None if len(devices) > 1 else "none"
        self._to_nan.layout.display = None if now and now.first_nan else "none"
        self._table.value = (
            evaluation_html(now, self._runs[0] if view.step else None) if now else ""
        )
        if now:
            view.overlay = value_marks(now, chosen)
            view.overlay_before = value_marks(earlier, chosen) if earlier else {}

    def _go_to_first_nan(self) -> None:
        if place := self._runs[self.explorer.step].first_nan_at:
            self._device.value = place[0]
            self.explorer.centre_on(place[2], place[1])


class BlamePanel(Tool):
    def __init__(self, explorer: Explorer) -> None:
        super().__init__(explorer)
        self._trace: Trace = explorer.trace
        self._tolerance = widgets.Text(
            placeholder="rtol, or any bit", layout={"width": "130px", "flex": "none"}
        )
        self._result = widgets.HTML()
        hint = "Runs every step, to find the first that changes the results."
        self._job = BackgroundJob("Find the step", hint, self._work, self._keep, [self._tolerance])
        self.children = [self._job, self._result]

    def _work(self) -> Callable[[], Blame | None]:
        text, self._result.value = self._tolerance.value.strip(), ""
        try:
            rtol = float(text) if text else None
        except ValueError:
            raise HloError(f"rtol is a number such as 1e-4, not {text!r}.") from None
        return partial(blame, self.explorer.trace, rtol=rtol)

    def _keep(self, found: Blame | None) -> str:
        self.show(found)
        return ""

    def show(self, found: Blame | None) -> None:
        explorer = self.explorer
        explorer.blamed = found
        self._result.value = blame_html(found) if found else panel_html("blame", _CLEARED)
        if found:
            explorer.step = found.step or 0
        explorer.refresh()

    def show_step(self) -> None:
        view, found = self.explorer.view, self.explorer.blamed
        if self._trace is not view.trace:
            self._trace, self._result.value = view.trace, ""
            self._job.forget()
        elif found and found.step == view.step:
            view.overlay_before, view.overlay = blame_marks(found, 0), blame_marks(found, 1)
            view.looks_at_overlays = True
