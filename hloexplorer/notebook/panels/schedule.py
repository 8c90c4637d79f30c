"""The panel that shows a schedule as a timeline, and lets the user move its instructions."""

from __future__ import annotations

import sys
from functools import partial
from typing import TYPE_CHECKING

import ipywidgets as widgets

from hloexplorer.notebook.picture import Picture
from hloexplorer.notebook.tool import Tool, button, row
from hloexplorer.passes.schedule.moves import with_move, with_schedule_passes
from hloexplorer.passes.schedule.postprocessing import is_collective_start
from hloexplorer.passes.schedule.scheduler import room_to_move
from hloexplorer.render.diagrams.drawing import sentences
from hloexplorer.render.diagrams.timeline import timeline_html
from hloexplorer.rewrite.graph import Graph
from hloexplorer.rewrite.running import run_pipeline
from hloexplorer.rewrite.snapshots import SnapshotTrace

if TYPE_CHECKING:
    from hloexplorer.notebook.explorer import Explorer

_LAST_STEP = sys.maxsize
_MOVES = {"Earliest": -sys.maxsize, "Earlier": -1, "Later": 1, "Latest": sys.maxsize}


class SchedulePanel(Tool):
    def __init__(self, explorer: Explorer) -> None:
        super().__init__(explorer)
        self._menu = widgets.Dropdown(layout={"width": "240px"})
        self._moves = {label: button(label, partial(self._shift, label)) for label in _MOVES}
        self._hint = widgets.Label()
        self._make = button("Make collectives asynchronous, and schedule", self._schedule)
        self._picture = Picture(self._select, self._move)
        self._controls = row(self._menu, *self._moves.values(), self._hint)
        self._is_ours = not isinstance(explorer.trace, SnapshotTrace)
        self.on_choice(self._menu, lambda _: self._draw())

    def show_step(self) -> None:
        self._graph = Graph(self.explorer.module)
        homes = [
            each.name
            for each in self._graph.computations.values()
            if each is self._graph.entry or any(map(is_collective_start, each.nodes.values()))
        ]
        chosen = self._menu.value if self._menu.value in homes else homes[0]
        self.offer(self._menu, [(name, name) for name in homes], chosen)

    def show_selection(self) -> None:
        if not self._graph.origin.is_scheduled:
            comes_later = self.explorer.trace.after.is_scheduled
            words = "The module has no schedule" + (" yet, at this step." if comes_later else ".")
            self._picture.markup = sentences([words])
            self.children = [self._picture, *[self._make] * (not comes_later and self._is_ours)]
            return
        node = self._graph.find(self.explorer.view.selected)
        if node and node.computation.name in dict(self._menu.options):
            with self.filling():
                self._menu.value = node.computation.name
        self.children = [self._controls, self._picture]
        self._draw()

    def _draw(self) -> None:
        computation, name = self._graph.computations[self._menu.value], self.explorer.view.selected
        self._picture.markup = timeline_html(computation, name)
        is_final = self._is_final_order()
        targets = self._targets() if is_final else {}
        for label, control in self._moves.items():
            control.disabled = targets.get(label) in (None, name)
            control.layout.display = None if self._is_ours else "none"
        if not self._is_ours:
            self._hint.value = "◆ marks a custom call. To move instructions, explore this module."
            return
        if not is_final:
            self._hint.value = "Later steps change this order. Go to the last step to move things."
            return
        self._hint.value = (
            f"{name} can go anywhere in the shaded part. Drag it, or use the buttons."
            if name in computation.nodes
            else "Click an instruction to move it. ◆ marks a custom call."
        )

    def _is_final_order(self) -> bool:
        """A move comes after all others, so it would mean something else in an earlier order."""
        name = self._menu.value
        final = self.explorer.trace.after.computations.get(name)
        shown = self._graph.origin.computations[name]
        return final is not None and list(final.instructions) == list(shown.instructions)

    def _select(self, name: str) -> None:
        self.explorer.centre_on(name, self._menu.value)

    def _targets(self) -> dict[str, str]:
        """For each move, the instruction whose place the selected one would take."""
        computation = self._graph.computations[self._menu.value]
        node = computation.nodes.get(self.explorer.view.selected)
        if node is None:
            return {}
        sequence = computation.in_text_order()
        room, place = room_to_move(sequence, node), sequence.index(node)
        return {
            label: sequence[max(room[0], min(room[-1], place + by))].name
            for label, by in _MOVES.items()
        }

    def _shift(self, label: str) -> None:
        if passed := self._targets().get(label):
            self._move(self.explorer.view.selected, passed)

    def _move(self, name: str, passed: str) -> None:
        if not (self._is_ours and self._is_final_order()):
            return
        self.explorer.view.selected = name
        move = partial(with_move, self.explorer.trace, self._menu.value, name, passed)
        self.explorer.change(move, _LAST_STEP)

    def _schedule(self) -> None:
        trace = self.explorer.trace
        pipeline = with_schedule_passes(trace.pipeline)
        self.explorer.change(partial(run_pipeline, trace.before, pipeline), _LAST_STEP)
