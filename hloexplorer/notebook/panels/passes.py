"""The panels for a step that is a whole pass: what it changed, and what went on inside it."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

import ipywidgets as widgets

from hloexplorer.compiler.traces import CompilerTrace
from hloexplorer.compiler.zoom import Zoom, counterpart
from hloexplorer.errors import HloError
from hloexplorer.notebook.background import error_html
from hloexplorer.notebook.tool import Tool, button, list_box, menu_labels, row
from hloexplorer.units import counted

if TYPE_CHECKING:
    from hloexplorer.notebook.explorer import Explorer

_MOST_LISTED = 2000


class ChangesPanel(Tool):
    def __init__(self, explorer: Explorer) -> None:
        super().__init__(explorer)
        self._list = list_box(6)
        self._status = widgets.Label()
        self.on_choice(self._list, self._show)
        self.children = [self._list, self._status]

    def show_step(self) -> None:
        view = self.explorer.view
        hunks = view.step_diff.hunks if view.step_diff else []
        places = [(each.after or each.before)[-1] for each in hunks[:_MOST_LISTED]]
        labels = menu_labels(
            [(p.name, f"in {p.computation}", s.words) for p, s in zip(places, hunks, strict=False)]
        )
        self.offer(
            self._list, [(label, n) for n, label in enumerate(labels)], view.hunk if hunks else None
        )
        more = f"The first {_MOST_LISTED:,} of {len(hunks):,}." * (len(hunks) > _MOST_LISTED)
        self._status.value = more if hunks else "This step changes no instruction."

    def _show(self, number: int) -> None:
        self.explorer.view.show_hunk(number)
        self.explorer.refresh()


class ZoomPanel(Tool):
    def __init__(self, explorer: Explorer) -> None:
        super().__init__(explorer)
        self._shown = explorer.view.shown_step
        self._replay = button("Replay our pass on this input", self._zoom)
        self._difference = button("Show how the two results differ", self._show_difference)
        self._status = widgets.HTML()
        self._open = button("", self._open_stages)
        self._bar = row(self._open, self._replay, self._difference)
        self._reset()

    def show_step(self) -> None:
        if self._shown is not self.explorer.view.shown_step:
            self._shown = self.explorer.view.shown_step
            self._reset()

    def _reset(self) -> None:
        self._found: Zoom | None = None
        step = self._shown
        stages = len(step.inner.steps) if step and step.inner else 0
        self._open.description = f"Open the {counted(stages, 'stage')} inside this pass"
        self._open.layout.display = None if stages else "none"
        self._replay.disabled = not (step and counterpart(step.pass_name))
        self._replay.layout.display = "none" if stages and self._replay.disabled else None
        self._difference.layout.display = "none"
        steps = self.explorer.trace.steps
        names = dict.fromkeys(s.pass_name for s in steps if s.inner or counterpart(s.pass_name))
        hint = f"Go to a pass that can be looked into: {', '.join(names) or 'there is none here'}."
        self._status.value = escape(hint) if self._replay.disabled and not stages else ""
        self.children = [self._bar, self._status]

    def _open_stages(self) -> None:
        from hloexplorer.notebook.explore import explore

        if self._shown and self._shown.inner:
            stages = explore(self._shown.inner)
            stages.step = 1
            self.children = [self._bar, stages]

    def _zoom(self) -> None:
        from hloexplorer.notebook.explore import explore

        trace = self.explorer.trace
        assert isinstance(trace, CompilerTrace)
        try:
            self._found = trace.zoom(self.explorer.step)
        except HloError as error:
            self._status.value = error_html(error)
            return
        sign = "✓" if self._found.is_same else "≠"
        self._status.value = f'<p class="hx hx-zoom">{sign} {escape(repr(self._found))}</p>'
        self._difference.layout.display = "none" if self._found.is_same else None
        self.children = [self._bar, self._status, explore(self._found.trace)]

    def _show_difference(self) -> None:
        from hloexplorer.notebook.explore import explore

        if self._found:
            self.children = [self._bar, self._status, explore(self._found.diff)]
