"""Differences that no step makes, and that show only when the module is compiled whole."""

from collections.abc import Iterator

from hloexplorer import progress
from hloexplorer.errors import HloError
from hloexplorer.ir.module import Module
from hloexplorer.rewrite.trace import Trace
from hloexplorer.run.blaming.search import Tolerance
from hloexplorer.run.sides import passes_under_study
from hloexplorer.xla.client import ask_worker
from hloexplorer.xla.inspection import RunCompiled, Setting
from hloexplorer.xla.protocol import PerDevice


def compiled_differences(
    trace: Trace,
    start: Module,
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
        found = tolerance.differences(start, a, b) if a and b else {}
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
    yield from compared(as_written, run(start), "from as written to jit", any_bit=False)
    if trace.changed:
        a, b = (run(each, passes_under_study(trace)) for each in (start, trace.after))
        yield from compared(a, b, "from before to after, both compiled", any_bit=True)
