"""The panel that says why a pass leaves the clicked instruction alone, and what it almost took."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

import ipywidgets as widgets

from hloexplorer.diffing.identity import later_rewrite
from hloexplorer.notebook.tool import Tool, button, row
from hloexplorer.passes.softmax import SOFTMAX_REWRITER
from hloexplorer.render.reports.reasons import explanation_html, near_miss_marks, near_misses_html

if TYPE_CHECKING:
    from hloexplorer.notebook.explorer import Explorer

_HINT = '<p class="hx">Click an instruction to see the checks that this pass makes on it.</p>'


class WhyNotPanel(Tool):
    def __init__(self, explorer: Explorer) -> None:
        super().__init__(explorer)
        self._pass = widgets.Dropdown(description="Pass", style={"description_width": "initial"})
        self._shows_misses = widgets.Checkbox(description="Show near misses", indent=False)
        self._misses = widgets.Dropdown(layout={"width": "380px"})
        self._checks, self._table = widgets.HTML(), widgets.HTML()
        self._blamed = ""
        self._to_blame = button("Go to the one to blame", lambda: explorer.centre_on(self._blamed))
        for control in (self._pass, self._shows_misses):
            self.on_choice(control, lambda _: explorer.refresh())
        self.on_choice(self._misses, lambda place: explorer.centre_on(*place) if place else None)
        self._shows_misses.layout.width = "auto"
        controls = row(self._pass, self._shows_misses, self._misses, self._to_blame)
        self.children = [controls, self._checks, self._table]

    def show_step(self) -> None:
        passes = {each.name: each for each in self.explorer.trace.pipeline.passes}
        wishes = (self._pass.label, SOFTMAX_REWRITER.name, *passes)
        chosen = next((passes[name] for name in wishes if name in passes), None)
        self.offer(self._pass, list(passes.items()), chosen)
        self._table.value, self._misses.layout.display = "", "none"
        if chosen and self._shows_misses.value:
            found = self.explorer.finder.near_misses(chosen)
            self.explorer.view.overlay = near_miss_marks(found)
            self._table.value = near_misses_html(found)
            places = [
                (f"{miss.name}: {reason.condition}", (miss.name, miss.computation))
                for reason in found.reasons
                for miss in reason.misses
            ]
            self.offer(self._misses, [("Go to a near miss…", ()), *places], ())
            self._misses.layout.display = None if places else "none"

    def show_selection(self) -> None:
        self._checks.value, self._to_blame.layout.display = _HINT, "none"
        name = self.explorer.view.selected
        if not (self._pass.value and name):
            return
        if not self.explorer.view.has(name):
            self._checks.value = (
                f'<p class="hx">{escape(name)} is not in the module at this step.</p>'
            )
            return
        explanation = self.explorer.finder.explain(self._pass.value, name)
        trace, remark = self.explorer.trace, ""
        if not explanation.applies and (later := later_rewrite(trace, self.explorer.step, name)):
            step = trace.steps[later - 1]
            remark = (
                f"Later, at step {later:,}, {step.pass_name} does rewrite it: {step.rule_name}."
            )
        self._checks.value = explanation_html(explanation, remark)
        self._blamed = explanation.blame or ""
        if self._blamed not in ("", explanation.name):
            self._to_blame.layout.display = None
