"""A close look at the step to blame: its first instruction that differs, and the values there."""

import dataclasses

from hloexplorer import progress
from hloexplorer.debugging.blaming.elements import Index, elements_behind, worst_element
from hloexplorer.debugging.blaming.finding import Blame, Shown
from hloexplorer.debugging.blaming.origin import Origin, Walk
from hloexplorer.debugging.blaming.search import Culprit
from hloexplorer.diffing.diff import Diff
from hloexplorer.errors import HloError
from hloexplorer.ir.dtypes import Array
from hloexplorer.ir.module import Key
from hloexplorer.rewrite.graph import Node
from hloexplorer.rewrite.trace import Trace
from hloexplorer.run.evaluation import number_text, summary_text
from hloexplorer.run.inputs import as_given
from hloexplorer.xla.client import ask_worker
from hloexplorer.xla.jobs.inspecting import Fetch, Fingerprint, SearchSetup, Summary


class Examination:
    def __init__(
        self, trace: Trace, culprit: Culprit, setup: SearchSetup, reporter: progress.Progress
    ) -> None:
        self._trace, self._culprit, self._setup, self._reporter = (
            trace,
            culprit,
            setup,
            reporter,
        )
        self._sides = trace.module_at(culprit.against), trace.module_at(culprit.step)
        self._texts = list(map(str, self._sides))

    def finding(self) -> Blame:
        step, against, inputs, outputs = self._culprit
        notes = [f"It may be any step from {against + 1} on: those before did not run."] * (
            against + 1 < step
        )
        bare = Blame(
            self._trace, step, as_given(self._sides[0], inputs), tuple(notes), min(outputs)
        )
        jobs = (Fingerprint(text, inputs, self._setup) for text in self._texts)
        keeps_names = all(each.keeps_names for each in self._trace.steps[against:step])
        diff = Diff(*self._sides, keeps_names=keeps_names)
        walk = Walk(diff, *(ask_worker(job, self._reporter) for job in jobs))
        origin = walk.origin(self._trace.steps[step - 1])
        if origin is None:
            return bare
        places = origin.before.key, origin.after.key
        a, b = (self._fetch(n, {key}, origin).get(key) for n, key in enumerate(places))
        if a is None or b is None:
            notes.append(f"The first difference is in the tuple {origin.before.name}.")
            return dataclasses.replace(bare, notes=tuple(notes))
        index, truth = worst_element(a, b), None
        notes += [f"This is on device {origin.device}."] * (len(inputs) > 1)
        notes += [f"This is in the instruction's run number {origin.turn + 1}."] * bool(origin.turn)
        try:
            wide = self._fetch(0, {places[0]}, origin, in_float64=True).get(places[0])
            truth = None if wide is None else wide[index]
        except HloError as error:
            notes.append(f"There is no float64 run. {error}")
        values = self._shown(0, origin, index), self._shown(1, origin, index)
        return dataclasses.replace(
            bare,
            notes=tuple(notes),
            places=places,
            index=index,
            before=a[index],
            after=b[index],
            float64=truth,
            values=values,
        )

    def _fetch(
        self, side: int, wanted: set[Key], origin: Origin, *, in_float64: bool = False
    ) -> dict[Key, Array]:
        text, inputs = self._texts[side], self._culprit.inputs
        job = Fetch(
            text, inputs, self._setup, frozenset(wanted), origin.device, origin.turn, in_float64
        )
        return ask_worker(job, self._reporter)

    def _shown(self, side: int, origin: Origin, index: Index) -> dict[Key, Shown]:
        behind = elements_behind((origin.before, origin.after)[side], index)
        arrays = self._fetch(side, {each.key for each in behind}, origin)
        return {
            node.key: _shown(node, arrays[node.key], element)
            for node, element in behind.items()
            if node.key in arrays
        }


def _shown(node: Node, array: Array, index: Index | None) -> Shown:
    text = summary_text(Summary.of(array)) if index is None else number_text(array[index])
    is_input = (
        node.operands[0] if node.opcode == "get-tuple-element" else node
    ).opcode == "parameter"
    return Shown(text, index, is_input)
