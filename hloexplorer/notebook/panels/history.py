"""The panel that says which pass made the selected instruction, and what happened to it since."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

import ipywidgets as widgets

from hloexplorer.diffing.history import Event, history
from hloexplorer.diffing.identity import effect_on, find, later_name
from hloexplorer.notebook.tool import Tool, button, list_box, row

if TYPE_CHECKING:
    from hloexplorer.notebook.explorer import Explorer


class HistoryPanel(Tool):
    def __init__(self, explorer: Explorer) -> None:
        super().__init__(explorer)
        self._sentence = widgets.HTML()
        self._list = list_box(5, "hx-history")
        self._status = widgets.Label()
        self._run_on = button("Run to the next step that touches it", self._run_to_selected)
        self._is_following = False
        self.on_choice(self._list, self._follow)
        self.children = [self._sentence, self._list, row(self._run_on, self._status)]

    def show_selection(self) -> None:
        if self._is_following:
            return
        sentence, events = self._sentence_and_events()
        self._sentence.value = sentence and f'<p class="hx hx-origin">{escape(sentence)}</p>'
        self.offer(self._list, [(f"step {e.step:,}  ·  {e.words}", e) for e in events], None)
        self._run_on.disabled = not self.explorer.view.selected
        self._status.value = "Click a line to go there." if events else "Click an instruction."

    def _sentence_and_events(self) -> tuple[str, list[Event]]:
        trace, step, name = self.explorer.trace, self.explorer.step, self.explorer.view.selected
        if self.explorer.view.has(name):
            found = history(trace, name, step)
            return found.sentence, list(found.events)
        if not (name and step and find(trace.module_at(step - 1), name)):
            return "", []
        # What this step removed is still drawn on its left, and can be clicked there.
        if (new_name := later_name(trace, step, name)) and trace.steps[step - 1].is_whole:
            found = history(trace, new_name, step)
            return found.sentence, list(found.events)
        found = history(trace, name, step - 1)
        removal = Event(step, name, f"{trace.steps[step - 1].rule_name} removed {name}")
        return found.sentence, [removal, *found.events]

    def _follow(self, event: Event | None) -> None:
        """The list stays as it is, so that the user can walk along it."""
        if event:
            self._is_following = True
            try:
                self.explorer.step = event.step
                self.explorer.centre_on(event.name)
            finally:
                self._is_following = False

    def _run_to_selected(self) -> None:
        trace, name = self.explorer.trace, self.explorer.view.selected
        for number in range(self.explorer.step + 1, len(trace.steps) + 1):
            if (
                later_name(trace, number, name) not in (name, None)
                or effect_on(trace, number, name).verb
            ):
                self.explorer.step = number
                return
        self._status.value = f"No later step touches {name}."
