"""Runs small modules as written, in this process, where each op is compiled once for all tests."""

import jax
import numpy as np

from hloexplorer.ir import dtypes
from hloexplorer.ir.collectives import device_grid
from hloexplorer.run.differences import difference, worst
from hloexplorer.run.inputs import choose_inputs
from hloexplorer.xla.worker.as_written import Interpreter


def seeded_inputs(trace, seeds):
    count = device_grid(trace.before).size
    return [choose_inputs([trace.before], None, seed, count)[0] for seed in seeds]


def boundary_values(array, generator):
    """Subnormals are left out: the CPU flushes them in some ops and not in others."""
    if array.dtype == bool:
        return array
    if array.dtype.kind == "c":
        parts = np.stack([boundary_values(array.real, generator) for _ in "ri"], axis=-1)
        return parts.view(array.dtype)[..., 0]
    if array.dtype.kind in "iu":
        limits = np.iinfo(array.dtype)
        values = [v for v in (0, 1, -1, 2, 3, 7, -8, 9, limits.min, limits.max) if v >= limits.min]
    else:
        limits = dtypes.ml_dtypes.finfo(array.dtype)
        sizes = [0.0, 1.0, 1 / 3, 89.0, float(limits.max), float(limits.tiny), np.inf]
        values = [np.nan, *sizes, *(-size for size in sizes)]
    return np.array(values, array.dtype)[generator.integers(len(values), size=array.shape)]


def boundary_inputs(trace, seeds):
    generator = np.random.default_rng(0)
    return jax.tree.map(
        lambda x: np.asarray(boundary_values(x, generator)), seeded_inputs(trace, seeds)
    )


def verdict(trace, many_inputs, rtol=None):
    """The worst, over these inputs, of how the trace's two ends agree. An output may be all NaN
    on some of the inputs, but is inconclusive if it is on all of them."""
    shapes = [leaf for leaf in trace.before.entry.root.shape.leaves() if leaf.is_array]
    grid, cpu = device_grid(trace.before), jax.devices("cpu")[0]
    verdicts = [set() for _ in shapes]
    with jax.enable_x64():
        sides = [Interpreter(m, grid, cpu, 10, lambda _: None) for m in (trace.before, trace.after)]
        for inputs in many_inputs:
            for before, after in zip(*(side.run(inputs) for side in sides), strict=True):
                for a, b, shape, seen in zip(before, after, shapes, verdicts, strict=True):
                    assert a.shape == b.shape == shape.dims
                    seen.add(difference(a, b, shape.dtype, rtol, None).verdict)
    conclusive = [seen - {"inconclusive"} or {"inconclusive"} for seen in verdicts]
    return worst(set().union(*conclusive) or {"inconclusive"})
