"""What a reader must know about a run so as not to misread its figures."""

from collections.abc import Iterator, Sequence

import numpy as np

from hloexplorer.ir.collectives import Grid
from hloexplorer.ir.module import Module
from hloexplorer.units import counted, duration_text
from hloexplorer.xla.protocol import RunReport

_MOSTLY_LAUNCH = 2


def run_notes(
    report: RunReport, modules: Sequence[Module], grid: Grid, disabled: Sequence[str]
) -> Iterator[str]:
    platform, compiled = report.platform, report.compiled
    if compiled["before"].fingerprint == compiled["after"].fingerprint:
        yield "Before and after compiled to the same thing."
    elif "stock" in compiled and compiled["stock"].fingerprint == compiled["after"].fingerprint:
        yield "After and stock XLA compiled to the same thing."
    if any(each.ran_triton_as_plain_ops for each in compiled.values()):
        if platform.backend == "cpu":
            yield "The CPU ran the Triton fusions as plain ops. Only a GPU shows what fusing gains."
        else:
            yield "The Triton fusions ran as plain ops: kernels need CUDA and JAX 0.11 or later."
    instructions = (each for module in modules for each in module.all_instructions())
    if platform.backend == "cpu" and any(
        "algorithm" in each.attributes for each in instructions if each.opcode == "dot"
    ):
        yield "The CPU ignores a dot's algorithm, and computes at full precision."
    if report.launch_seconds:
        launch = float(np.median(report.launch_seconds))
        if min(np.median(each.seconds) for each in compiled.values()) < _MOSTLY_LAUNCH * launch:
            yield (
                f"The time is mostly launch overhead: doing next to nothing takes "
                f"{duration_text(launch)}. Try larger shapes."
            )
    if platform.backend == "cpu" and 0 < platform.gpu_count < grid.size:
        gpus = counted(platform.gpu_count, "GPU")
        yield f"This needs {grid.size} devices and JAX sees {gpus}, so it ran on the CPU."
    if grid.partitions == 1 and any(
        m.attributes.get("num_partitions", "1") != "1" for m in modules
    ):
        yield "The module is not partitioned yet, so it ran whole, without its shardings."
    if disabled:
        yield f"Before and after were compiled without XLA's own {', '.join(disabled)}."
