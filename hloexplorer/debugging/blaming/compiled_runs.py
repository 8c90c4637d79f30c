"""Differences that no step makes, and that show only when the module is compiled whole."""

from collections.abc import Iterator

from hloexplorer import progress
from hloexplorer.debugging.blaming.search import Tolerance
from hloexplorer.ir.module import Module
from hloexplorer.rewrite.trace import Trace
from hloexplorer.run.differences import Difference
from hloexplorer.run.sides import passes_under_study
from hloexplorer.xla.client import ask_worker
from hloexplorer.xla.jobs.inspecting import RunCompiled, SearchSetup
from hloexplorer.xla.protocol import (
    Flags,
    PerDevice,
    XlaCrashError,
    XlaRefusalError,
    XlaTimeoutError,
)


def compiled_differences(
    trace: Trace,
    start: Module,
    inputs: PerDevice,
    as_written: PerDevice,
    setup: SearchSetup,
    flags: Flags,
    tolerance: Tolerance,
    reporter: progress.Progress,
) -> Iterator[str]:
    failures: dict[str, None] = {}

    def run(module: Module, disabled: tuple[str, ...] = ()) -> PerDevice | None:
        try:
            job = RunCompiled(str(module), inputs, setup, disabled, flags)
            return ask_worker(job, reporter, setup.grid.size)
        except XlaRefusalError:  # Such as a send, which runs only as written.
            return None
        except (XlaCrashError, XlaTimeoutError) as error:
            failures[f"A compiled run was not checked. {error}"] = None
            return None

    def compared(a: PerDevice | None, b: PerDevice | None, words: str) -> Iterator[str]:
        if found := tolerance.differences(start, a, b) if a and b else {}:
            number = max(found, key=lambda each: found[each].verdict == "different")
            gap = _gap_text(found[number])
            yield f"Only the compiled run differs: {words}, output #{number} changes by {gap}."

    yield from compared(as_written, run(start), "from as written to jit")
    if trace.changed:
        a, b = (run(each, passes_under_study(trace)) for each in (start, trace.after))
        yield from compared(a, b, "from before to after, both compiled")
    yield from failures


def _gap_text(gap: Difference) -> str:
    if special := gap.nan_mismatches + gap.inf_mismatches:
        return f"{special:,} NaN or infinite elements"
    if not gap.max_ulp:
        return "the sign of a zero"
    return f"up to {gap.max_ulp:,} ULP" + ", which is within rounding" * (gap.verdict == "close")
