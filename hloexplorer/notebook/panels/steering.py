"""The panels that pick a match, switch rules off, and find the steps of a rule."""

from __future__ import annotations

import dataclasses
from collections import Counter
from itertools import chain, islice
from typing import TYPE_CHECKING

import ipywidgets as widgets

from hloexplorer.notebook.tool import Tool, button, list_box, menu_labels, row
from hloexplorer.rewrite.match_finder import Match
from hloexplorer.rewrite.steering import with_match
from hloexplorer.units import counted

if TYPE_CHECKING:
    from hloexplorer.notebook.explorer import Explorer

_MATCHES_PER_PAGE = 500


class MatchesPanel(Tool):
    def __init__(self, explorer: Explorer) -> None:
        super().__init__(explorer)
        self._matches: list[Match] = []
        self._most = _MATCHES_PER_PAGE
        self._list = list_box(6, "hx-matches")
        self._status = widgets.Label()
        self._apply = button("Apply", self._apply_chosen, "Make this the next step")
        self._more = button("List more", self._list_more)
        self.on_choice(self._list, self._show_match)
        self.children = [self._list, row(self._apply, self._more, self._status)]

    def show_step(self) -> None:
        passes = dict.fromkeys(self.explorer.trace.pipeline.passes)
        found = chain.from_iterable(map(self.explorer.finder.matches, passes))
        self._matches = list(islice(found, self._most))
        labels = menu_labels(
            [(m.name, m.rule.name, m.a_pass.name, m.rule.formula) for m in self._matches]
        )
        self.offer(self._list, [(label, n) for n, label in enumerate(labels)], None)
        count, is_cut = len(self._matches), len(self._matches) == self._most
        self._apply.disabled, self._more.layout.display = True, None if is_cut else "none"
        self._status.value = (
            f"{'The first ' * is_cut}{count:,} match{'es' * (count != 1)} at this step. "
            "The passes go on from the one that you apply."
            if count
            else "No rule matches at this step."
        )

    def _list_more(self) -> None:
        self._most *= 4
        self.explorer.refresh()

    def _show_match(self, number: int | None) -> None:
        self._apply.disabled = number is None
        if number is not None:
            match = self._matches[number]
            self.explorer.centre_on(match.name, match.computation)

    def _apply_chosen(self) -> None:
        if self._list.value is not None:
            trace, step, match = (
                self.explorer.trace,
                self.explorer.step,
                self._matches[self._list.value],
            )
            self.explorer.change(lambda bar: with_match(trace, step, match, bar), step + 1)


class RulesPanel(Tool):
    def __init__(self, explorer: Explorer) -> None:
        super().__init__(explorer)
        self._list = list_box(6, "hx-fired")
        self._switch = button("Switch off", self._switch_chosen)
        self._status = widgets.Label()
        run_to = button("Run to its next step", self._run_to_chosen)
        self.on_choice(self._list, lambda _: self.show_selection())
        self.children = [self._list, row(run_to, self._switch, self._status)]

    def show_step(self) -> None:
        trace = self.explorer.trace
        counts = Counter(step.rule_name for step in trace.steps)
        states = {name: counted(count, "step") for name, count in counts.items()}
        states |= dict.fromkeys(trace.pipeline.disabled_rules, "switched off")
        chosen = self._list.value if self._list.value in states else min(states, default=None)
        labels = menu_labels(sorted(states.items()))
        self.offer(self._list, list(zip(labels, sorted(states), strict=True)), chosen)

    def show_selection(self) -> None:
        is_off = self._list.value in self.explorer.trace.pipeline.disabled_rules
        self._switch.description = "Switch on" if is_off else "Switch off"
        self._switch.disabled = self._list.value is None
        self._status.value = "" if self._list.value else "No rule fires in this trace."

    def _run_to_chosen(self) -> None:
        name, explorer = self._list.value, self.explorer
        later = enumerate(explorer.trace.steps[explorer.step :], explorer.step + 1)
        if found := next((number for number, step in later if step.rule_name == name), None):
            explorer.step = found
        elif name:
            self._status.value = f"{name} does not fire after this step."

    def _switch_chosen(self) -> None:
        pipeline = self.explorer.trace.pipeline
        disabled = tuple(sorted({*pipeline.disabled_rules} ^ {self._list.value}))
        options = {**pipeline.options, "disabled_rules": disabled}
        self.explorer.rerun(dataclasses.replace(pipeline, options=options))
