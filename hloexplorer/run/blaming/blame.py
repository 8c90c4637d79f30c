"""`blame`: the search, and then a close look at what it found."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from hloexplorer import progress
from hloexplorer.errors import HloError
from hloexplorer.ir.collectives import device_grid
from hloexplorer.ir.dtypes import Array
from hloexplorer.ir.module import Module
from hloexplorer.rewrite.diffing.diff import Diff, Key
from hloexplorer.rewrite.graph import Node
from hloexplorer.rewrite.trace import Trace
from hloexplorer.run.blaming.elements import Index, elements_behind, worst_element
from hloexplorer.run.blaming.finding import Blame, Shown
from hloexplorer.run.blaming.origin import Origin, Walk, key_of
from hloexplorer.run.blaming.search import Culprit, Search, Tolerance
from hloexplorer.run.evaluation import number_text, summary_text
from hloexplorer.run.inputs import as_given, choose_inputs
from hloexplorer.run.preflight import check_comparable
from hloexplorer.run.settings import Settings
from hloexplorer.run.sides import passes_under_study
from hloexplorer.xla.client import ask_worker
from hloexplorer.xla.inspection import Fetch, Fingerprint, RunCompiled, Setting, Summary
from hloexplorer.xla.protocol import MAX_LOOP_SECONDS, PerDevice

_STEPS_LISTED = 8


def blame(
    trace: Trace,
    *,
    inputs: Any = None,
    seed: int = 0,
    backend: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    max_loop_seconds: float = MAX_LOOP_SECONDS,
) -> Blame | None:
    """The first step that changes any bit of the results, or takes them past `rtol` and `atol`.

    Without `inputs` it tries the JAX function's example values, and then searches boundary values.
    It gives None if there is nothing to report.
    """
    if not isinstance(trace, Trace):
        raise HloError(f"blame takes a Trace, not {type(trace).__name__}. Use run_passes first.")
    backend = Settings(seed, backend, rtol, atol, max_loop_seconds=max_loop_seconds).platform
    start, tolerance = trace.before, Tolerance(rtol, atol)
    setting = Setting(device_grid(start), backend, max_loop_seconds)
    check_comparable(start, start, setting.grid.size)
    if random := [each.name for each in start.all_instructions() if each.opcode == "rng"]:
        raise HloError(
            f"'{random[0]}' gives other numbers on every run, so steps cannot be compared."
        )
    usual, origin = choose_inputs([start], inputs, seed, setting.grid.size)
    with progress.new_progress() as reporter:
        search, culprit = Search(trace, setting, tolerance, reporter), None
        if inputs is not None or any(each is not None for each in start.example_inputs):
            culprit = search.first_culprit([usual])
        if inputs is None and not culprit:
            searched = search.boundary_inputs(seed)
            culprit = search.first_culprit(searched)
            origin = (
                f"one of {len(searched)} searched sets of boundary and random values"
                if culprit
                else origin
            )
        unrun = tuple(_steps_not_run(trace, search.not_run))
        if culprit:
            found = _Examination(trace, culprit, setting, reporter).finding()
            return dataclasses.replace(
                found, notes=(f"Found using {origin}.", *found.notes, *unrun)
            )
        (as_written,) = search.outputs_at_start([usual])
        compiled = _compiled_differences(trace, usual, as_written, setting, tolerance, reporter)
        notes = (*(f"{note} The inputs were {origin}." for note in compiled), *unrun)
    return Blame(trace, None, as_given(start, usual), notes) if notes else None


def _steps_not_run(trace: Trace, reasons: Mapping[int, str]) -> Iterator[str]:
    steps = defaultdict(list)
    for step, reason in reasons.items():
        steps[reason].append(f"{step} ({trace.steps[step - 1].rule_name})")
    for reason, named in steps.items():
        more = f" and {len(named) - _STEPS_LISTED} more" * (len(named) > _STEPS_LISTED)
        yield f"Could not run step {', '.join(named[:_STEPS_LISTED])}{more}: {reason}"


def _compiled_differences(
    trace: Trace,
    inputs: PerDevice,
    as_written: PerDevice,
    setting: Setting,
    tolerance: Tolerance,
    reporter: progress.Progress,
) -> Iterator[str]:
    def run(module: Module, disabled: tuple[str, ...] = ()) -> PerDevice | None:
        try:
            job = RunCompiled(str(module), inputs, setting, disabled)
            return list(ask_worker(job, reporter, setting.grid.size))
        except HloError:  # Such as a send, which runs only as written.
            return None

    def compared(
        a: PerDevice | None, b: PerDevice | None, words: str, *, any_bit: bool
    ) -> Iterator[str]:
        found = tolerance.differences(trace.before, a, b) if a and b else {}
        for number, each in found.items():
            if any_bit or each.verdict == "different":
                special = each.nan_mismatches + each.inf_mismatches
                how = (
                    f"{special:,} NaN or infinite elements"
                    if special
                    else f"up to {each.max_ulp:,} ULP"
                )
                yield f"Only the compiled run differs: {words}, output #{number} changes by {how}."
                return

    # A compiler may round otherwise, so against the written module only a wide gap is news.
    yield from compared(as_written, run(trace.before), "from as written to jit", any_bit=False)
    if trace.changed:
        a, b = (run(each, passes_under_study(trace)) for each in (trace.before, trace.after))
        yield from compared(a, b, "from before to after, both compiled", any_bit=True)


class _Examination:
    def __init__(
        self, trace: Trace, culprit: Culprit, setting: Setting, reporter: progress.Progress
    ) -> None:
        self._trace, self._culprit, self._setting, self._reporter = (
            trace,
            culprit,
            setting,
            reporter,
        )
        self._sides = trace.module_at(culprit.against), trace.module_at(culprit.step)

    def finding(self) -> Blame:
        step, against, inputs, outputs = self._culprit
        notes = [f"It may be any step from {against + 1} on: those before did not run."] * (
            against + 1 < step
        )
        bare = Blame(
            self._trace, step, as_given(self._sides[0], inputs), tuple(notes), min(outputs)
        )
        jobs = (Fingerprint(str(side), inputs, self._setting) for side in self._sides)
        walk = Walk(Diff(*self._sides), *(ask_worker(job, self._reporter) for job in jobs))
        origin = walk.origin(self._trace.steps[step - 1])
        if origin is None:
            return bare
        places = key_of(origin.before), key_of(origin.after)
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
        text, inputs = str(self._sides[side]), self._culprit.inputs
        job = Fetch(
            text, inputs, self._setting, frozenset(wanted), origin.device, origin.turn, in_float64
        )
        return dict(ask_worker(job, self._reporter))

    def _shown(self, side: int, origin: Origin, index: Index) -> dict[Key, Shown]:
        behind = elements_behind((origin.before, origin.after)[side], index)
        arrays = self._fetch(side, set(map(key_of, behind)), origin)
        return {
            key_of(node): _shown(node, arrays[key_of(node)], element)
            for node, element in behind.items()
            if key_of(node) in arrays
        }


def _shown(node: Node, array: Array, index: Index | None) -> Shown:
    text = summary_text(Summary.of(array)) if index is None else number_text(array[index])
    return Shown(text, index, node.opcode == "parameter")
