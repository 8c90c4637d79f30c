"""`blame`: the search, and then a close look at what it found."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from hloexplorer import progress
from hloexplorer.debugging.blaming.compiled_runs import compiled_differences
from hloexplorer.debugging.blaming.examination import Examination
from hloexplorer.debugging.blaming.finding import Blame
from hloexplorer.debugging.blaming.search import Search, Tolerance
from hloexplorer.errors import HloError
from hloexplorer.ir.collectives import device_grid
from hloexplorer.rewrite.trace import Trace
from hloexplorer.run.as_traced import as_traced, compilation_of
from hloexplorer.run.comparable import first_comparable_step
from hloexplorer.run.inputs import as_given, choose_inputs
from hloexplorer.run.preflight import check_comparable
from hloexplorer.run.settings import Settings
from hloexplorer.xla.jobs.inspecting import SearchSetup
from hloexplorer.xla.protocol import MAX_LOOP_SECONDS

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
    traced = as_traced(compilation_of(trace), backend)
    first, tolerance = first_comparable_step(trace), Tolerance(rtol, atol)
    start = trace.module_at(first)
    setup = SearchSetup(device_grid(start), traced.backend, max_loop_seconds)
    check_comparable(start, start, setup.grid.size)
    if random := start.all_with_opcode("rng"):
        raise HloError(
            f"'{random[0].name}' gives other numbers on every run, so steps cannot be compared."
        )
    usual, origin = choose_inputs([start], inputs, seed, setup.grid.size)
    unrun = [f"The search began at step {first}, where the module is partitioned."] if first else []
    with progress.new_progress() as reporter:
        search, culprit = Search(trace, first, setup, tolerance, reporter), None
        if inputs is not None or any(each is not None for each in start.example_inputs):
            culprit = search.first_culprit([usual])
        if inputs is None and not culprit:
            candidates = search.boundary_inputs(seed)
            searched = search.that_end(candidates, usual)
            if endless := len(candidates) - len(searched):
                unrun.append(
                    f"On {endless} of the {len(candidates)} sets of inputs searched, a loop did "
                    "not end in time, so they were left out."
                )
            if searched and (culprit := search.first_culprit(searched)):
                origin = f"one of {len(searched)} sets of boundary and random values"
        unrun += _steps_not_run(trace, search.not_run)
        if culprit:
            found = Examination(trace, culprit, setup, reporter).finding()
            return dataclasses.replace(
                found, notes=(f"Found using {origin}.", *found.notes, *unrun, *traced.notes)
            )
        (as_written,) = search.outputs_at_start([usual])
        compiled = compiled_differences(
            trace, start, usual, as_written, setup, traced.flags, tolerance, reporter
        )
        notes = (*(f"{note} The inputs were {origin}." for note in compiled), *unrun)
    return Blame(trace, None, as_given(start, usual), (*notes, *traced.notes)) if notes else None


def _steps_not_run(trace: Trace, reasons: Mapping[int, str]) -> Iterator[str]:
    steps = defaultdict(list)
    for step, reason in reasons.items():
        steps[reason].append(f"{step} ({trace.steps[step - 1].rule_name})")
    for reason, named in steps.items():
        more = f" and {len(named) - _STEPS_LISTED} more" * (len(named) > _STEPS_LISTED)
        yield f"Could not run step {', '.join(named[:_STEPS_LISTED])}{more}: {reason}"
