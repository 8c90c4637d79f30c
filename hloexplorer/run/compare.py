"""Running a module before and after, and comparing results and times."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hloexplorer import progress
from hloexplorer.errors import HloError
from hloexplorer.ir import literal
from hloexplorer.ir.collectives import Grid, device_grid
from hloexplorer.ir.module import Module
from hloexplorer.loading.sources import as_module
from hloexplorer.rewrite.trace import Trace
from hloexplorer.run.comparison import Comparison, OutputComparison
from hloexplorer.run.differences import Verdict, difference, worst
from hloexplorer.run.inputs import choose_inputs
from hloexplorer.run.notes import run_notes
from hloexplorer.run.preflight import check_comparable
from hloexplorer.run.timing import Timing, time_ratio
from hloexplorer.xla.client import ask_worker
from hloexplorer.xla.protocol import MAX_LOOP_SECONDS, Platform, Run, RunReport, Variant

_BACKENDS = {None: None, "cpu": "cpu", "gpu": "gpu", "cuda": "gpu"}


def compare(
    before: Module | Trace,
    after: Module | None = None,
    *,
    inputs: Any = None,
    seed: int = 0,
    backend: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    timing: bool = True,
    max_loop_seconds: float = MAX_LOOP_SECONDS,
) -> Comparison:
    """Runs two modules, or the two ends of a trace, through JAX in a worker process.

    `inputs` is a list by parameter number or a dictionary by name; what it leaves out comes from
    the JAX function's example values, or else from `seed`. `backend` is "cpu" or "gpu", by default
    the GPU if JAX sees one.
    """
    if isinstance(before, Trace) == (after is not None):
        raise HloError("compare takes two modules, or one trace.")
    if backend not in _BACKENDS:
        raise HloError(f"The backend is 'cpu' or 'gpu', not {backend!r}.")
    numbers = {"seed": seed, "rtol": rtol, "atol": atol, "max_loop_seconds": max_loop_seconds}
    for name, number in numbers.items():
        kind = int | np.integer if name == "seed" else int | float | np.number
        if number is not None and not (isinstance(number, kind) and number >= 0):
            raise HloError(f"{name} must be zero or more, not {number!r}.")
    if isinstance(before, Trace):
        modules, disabled = (before.before, before.after), passes_under_study(before)
    else:
        modules, disabled = (as_module(before), as_module(after)), ()
    grid = device_grid(*modules)
    check_comparable(*modules, grid.size)
    arrays, origin = choose_inputs(modules, inputs, seed, grid.size)
    job = Run(
        variants(*modules, disabled), grid, _BACKENDS[backend], arrays, max_loop_seconds, timing
    )
    with progress.new_progress() as reporter:
        report: RunReport = ask_worker(job, reporter, grid.size)

    outputs = tuple(_compare_outputs(modules[0], report, rtol, atol))
    verdict, doubts = _judge(outputs, modules)
    timings = {
        label: Timing(tuple(m.seconds), m.compile_seconds, m.kernel_count, m.triton_kernel_count)
        for label, m in report.compiled.items()
        if timing
    }
    return Comparison(
        verdict=verdict,
        backend=report.platform.backend,
        device=_device_text(report.platform, grid),
        jax_version=report.platform.jax_version,
        inputs=origin,
        outputs=outputs,
        timings=timings,
        speedup=_speedup_over("before", verdict, timings, report),
        speedup_over_stock=_speedup_over("stock", verdict, timings, report),
        notes=(*doubts, *run_notes(report, modules, grid, disabled)),
    )


def passes_under_study(trace: Trace) -> tuple[str, ...]:
    """XLA's names for the trace's passes. Left on, they would turn "before" into "after"."""
    return tuple(dict.fromkeys(name for each in trace.pipeline.passes for name in each.xla_names))


def variants(before: Module, after: Module, disabled: tuple[str, ...]) -> list[Variant]:
    return [
        Variant("before", str(before), disabled),
        Variant("after", str(after), disabled),
        Variant("stock", str(before)),
    ]


def _compare_outputs(
    module: Module, report: RunReport, rtol: float | None, atol: float | None
) -> Iterator[OutputComparison]:
    compiled = [report.compiled[label].outputs for label in ("before", "after")]
    shapes = [leaf for leaf in module.entry.root.shape.leaves() if leaf.is_array]
    for number, shape in enumerate(shapes):
        differences = []
        for sides in (report.as_written, compiled):
            a, b = (np.stack([on_device[number] for on_device in side]) for side in sides)
            differences.append(difference(a, b, shape.dtype, rtol, atol))
        yield OutputComparison(f"#{number}", shape.text(layout=False), *differences)


def _judge(
    outputs: Sequence[OutputComparison], modules: Sequence[Module]
) -> tuple[Verdict, list[str]]:
    """The worst verdict of any output by either way of running, and the reasons to doubt it."""
    verdicts = [run.verdict for each in outputs for run in (each.as_written, each.compiled)]
    instructions = [each for module in modules for each in module.all_instructions()]
    doubts = []
    if "inconclusive" in verdicts:
        doubts.append("An output is nothing but NaN on both sides. Try other inputs.")
    if any(i.opcode == "constant" and literal.is_elided(i.payload) for i in instructions):
        verdicts.append("inconclusive")
        doubts.append("The dump elides the values of large constants, so ones stood in for them.")
    if any(each.opcode == "rng" for each in instructions):
        return "inconclusive", [*doubts, "An rng op gives other numbers on every run."]
    return worst(verdicts), doubts


def _speedup_over(
    other: str, verdict: Verdict, timings: dict[str, Timing], report: RunReport
) -> float | None:
    if not timings or verdict not in ("identical", "close"):
        return None
    if report.compiled[other].fingerprint == report.compiled["after"].fingerprint:
        return None
    ratio = time_ratio(timings[other], timings["after"])
    return ratio.estimate if ratio.stands_out else None


def _device_text(platform: Platform, grid: Grid) -> str:
    if platform.backend == "cpu":
        return "the CPU" + (f" ({grid.size} host devices)" if grid.size > 1 else "")
    return f"{f'{grid.size} GPUs' if grid.size > 1 else 'the GPU'} ({platform.device_kind})"
