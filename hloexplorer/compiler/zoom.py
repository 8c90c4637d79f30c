"""Replaying our copy of one of XLA's passes on its real input, and comparing the two results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hloexplorer.diffing.diff import Diff
from hloexplorer.errors import HloError
from hloexplorer.ir.module import Module
from hloexplorer.passes.registry import PASSES, run_passes
from hloexplorer.passes.simplifier import ALGSIMP, GPU_SIMPLIFIER
from hloexplorer.passes.simplifier.options import GPU_PIPELINE_OPTIONS
from hloexplorer.rewrite.pipeline import Pass
from hloexplorer.rewrite.trace import Trace
from hloexplorer.units import counted

_CPU_OPTIONS = {"enable_dot_strength_reduction": False, "supports_non_canonical_dots": False}
_TODAYS_REWRITER = {"only_fuse_if_profitable": True, "support_16_bit_divide": True}


@dataclass(frozen=True, repr=False, eq=False)
class Zoom:
    """Our copy of one of XLA's passes, replayed on the real input, and how the results differ."""

    trace: Trace
    """Our pass, rewrite by rewrite."""
    diff: Diff
    """From our result to XLA's. Dead code is left out, unless the pass is `dce`."""

    @property
    def is_same(self) -> bool:
        return not self.diff

    def __repr__(self) -> str:
        rewrites = counted(len(self.trace.steps), "rewrite")
        ours = f"In {rewrites}, our {self.trace.pipeline.passes[0].name}"
        if self.is_same:
            return f"{ours} reaches the same module as XLA's."
        balance = f" ({self.diff.opcode_balance})" if self.diff.opcode_balance else ""
        return (
            f"{ours} does not reach the same module. Against ours, XLA's has {self.diff.summary}"
            f"{balance}. Ours follows XLA of January 2025, and a dump does not record a pass's "
            "options."
        )


def counterpart(xla_name: str) -> Pass | None:
    """Our `scheduler` is not XLA's."""
    found = PASSES.get(xla_name.replace("_", "-"))
    return found if found and found.xla_class else None


def zoom(
    before: Module,
    after: Module,
    passes_so_far: Sequence[str],
    gpu: str | None,
    options: Mapping[str, Any],
) -> Zoom:
    """The last of `passes_so_far` made `after` of `before`."""
    a_pass = counterpart(passes_so_far[-1])
    if a_pass is None:
        ours = ", ".join(name for name in PASSES if counterpart(name))
        raise HloError(f"We have no copy of {passes_so_far[-1]}. We have: {ours}.")
    guesses: dict[str, Any] = {"is_layout_sensitive": "layout-assignment" in passes_so_far}
    guesses |= {**GPU_PIPELINE_OPTIONS, **_TODAYS_REWRITER, "device": gpu} if gpu else _CPU_OPTIONS
    known = {option.name for option in a_pass.options}
    options = {**{name: guesses[name] for name in guesses if name in known}, **options}
    # Today's simplifier repeats by itself, where that of the reference commit swept once.
    trace = run_passes(before, [a_pass], fixed_point=a_pass in (ALGSIMP, GPU_SIMPLIFIER), **options)
    tidying = [] if a_pass.name == "dce" else ["dce"]
    return Zoom(trace, Diff(*(run_passes(each, tidying).after for each in (trace.after, after))))
