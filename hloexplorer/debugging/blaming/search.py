"""Running every step of a trace in turn. A difference may vanish again, so none is skipped."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from hloexplorer.debugging.blaming.boundary_inputs import searched_inputs
from hloexplorer.errors import HloError
from hloexplorer.ir.module import Module
from hloexplorer.progress import Progress
from hloexplorer.rewrite.trace import Trace
from hloexplorer.run.comparable import signature
from hloexplorer.run.differences import Difference, difference, stacked_outputs
from hloexplorer.xla.client import ask_worker
from hloexplorer.xla.jobs.inspecting import RunEach, SearchSetup
from hloexplorer.xla.protocol import PerDevice, Status

_FEWEST_INPUTS, _MOST_INPUTS = 8, 64
_INSTRUCTIONS_TO_RUN, _BYTES_PER_INSTRUCTION = 400_000, 100_000
_BYTES_IN_FLIGHT, _MOST_STEPS_IN_FLIGHT = 2**26, 8
_PATIENCE, _LEAST_PATIENCE = 3, 0.1


class Tolerance(NamedTuple):
    """With neither given, any bit counts."""

    rtol: float | None
    atol: float | None

    def differences(self, module: Module, a: PerDevice, b: PerDevice) -> dict[int, Difference]:
        """By output number, those that count."""
        found, pairs = {}, zip(stacked_outputs(module, a), stacked_outputs(module, b), strict=True)
        for number, ((shape, x), (_, y)) in enumerate(pairs):
            if x.tobytes() != y.tobytes():
                each = difference(x, y, shape.dtype, *self)
                if each.verdict == "different" or (
                    self == (None, None) and each.differing_elements
                ):
                    found[number] = each
        return found


class Culprit(NamedTuple):
    step: int
    against: int
    """The last step before it that could run."""
    inputs: PerDevice
    outputs: dict[int, Difference]


class Search:
    def __init__(
        self, trace: Trace, first: int, setup: SearchSetup, tolerance: Tolerance, progress: Progress
    ) -> None:
        self._trace, self._first, self._setup = trace, first, setup
        self._start = trace.module_at(first)
        self._tolerance, self._progress = tolerance, progress
        self.not_run: dict[int, str] = {}
        """Why, by step."""

    def boundary_inputs(self, seed: int) -> list[PerDevice]:
        """Fewer for a long trace or a large module, so that the search takes about as long."""
        start, grid = self._start, self._setup.grid
        weights = (
            1 + each.shape.byte_size / _BYTES_PER_INSTRUCTION for each in start.all_instructions()
        )
        work = sum(weights) * grid.size * (len(self._trace.steps) + 1)
        affordable = min(_MOST_INPUTS, max(_FEWEST_INPUTS, int(_INSTRUCTIONS_TO_RUN / work)))
        return list(islice(searched_inputs([start], grid, seed), affordable))

    def that_end(self, candidates: list[PerDevice], usual: PerDevice) -> list[PerDevice]:
        """A loop may never end on a NaN or a zero. Each gets a few times as long as `usual`."""
        if not self._start.all_with_opcode("while"):
            return candidates
        self.outputs_at_start([usual])  # This one compiles.
        began = time.monotonic()
        self.outputs_at_start([usual])
        patience = _LEAST_PATIENCE + _PATIENCE * (time.monotonic() - began)
        setup = replace(self._setup, max_loop_seconds=min(patience, self._setup.max_loop_seconds))
        status = Status("Finding the inputs on which the loops end", 0)
        jobs = (RunEach([str(self._start)], [each], setup, status) for each in candidates)
        return [
            job.inputs[0] for job in jobs if not isinstance(ask_worker(job, self._progress)[0], str)
        ]

    def outputs_at_start(self, inputs: list[PerDevice]) -> list[PerDevice]:
        ((_, outputs),) = self._run([self._first], inputs)
        if isinstance(outputs, str):
            raise HloError(f"The start module does not run. {outputs}")
        return outputs

    def first_culprit(self, inputs: list[PerDevice]) -> Culprit | None:
        """Of the inputs that show it, it has the first on which the results are far apart."""
        start, expected, against = self._start, self.outputs_at_start(inputs), self._first
        size = start.entry.root.shape.byte_size * self._setup.grid.size * len(inputs)
        at_once = max(1, min(_MOST_STEPS_IN_FLIGHT, _BYTES_IN_FLIGHT // (size + 1)))
        steps = range(self._first + 1, len(self._trace.steps) + 1)
        for first in range(0, len(steps), at_once):
            for step, outputs in self._run(steps[first : first + at_once], inputs):
                if isinstance(outputs, str):
                    self.not_run[step] = outputs
                    continue
                culprits = [
                    Culprit(step, against, each, found)
                    for each, a, b in zip(inputs, expected, outputs, strict=True)
                    if (found := self._tolerance.differences(start, a, b))
                ]
                if culprits:
                    return max(culprits, key=_is_far_apart)
                against = step
        return None

    def _run(
        self, steps: Sequence[int], inputs: list[PerDevice]
    ) -> Iterator[tuple[int, list[PerDevice] | str]]:
        modules = {step: self._module_or_reason(step) for step in steps}
        texts = [str(each) for each in modules.values() if isinstance(each, Module)]
        total = len(self._trace.steps)
        status = Status(f"Running step {steps[0]:,} of {total:,}", 0.9 * steps[0] / (total + 1))
        replies = iter(ask_worker(RunEach(texts, inputs, self._setup, status), self._progress))
        return ((n, next(replies) if isinstance(m, Module) else m) for n, m in modules.items())

    def _module_or_reason(self, step: int) -> Module | str:
        try:
            module = self._trace.module_at(step)
        except HloError as error:
            return str(error)
        if signature(module) != signature(self._start):
            return "Its parameters or results are not those of the start module."
        return module


def _is_far_apart(culprit: Culprit) -> bool:
    return any(each.verdict == "different" for each in culprit.outputs.values())
