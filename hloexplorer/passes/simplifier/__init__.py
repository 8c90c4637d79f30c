"""algsimp and gpu-algebraic-simplifier. On each instruction, the first rule that applies wins."""

from hloexplorer.passes.devices import DEVICE_OPTIONS, chosen_device
from hloexplorer.passes.simplifier import (
    add,
    add_scatter,
    arithmetic,
    broadcast,
    forwarding,
    gpu,
    reshape,
)
from hloexplorer.rewrite.driver import Driver
from hloexplorer.rewrite.pipeline import Option, Pass
from hloexplorer.rewrite.rule import rules_in

_RULES = rules_in(add, add_scatter, arithmetic, broadcast, forwarding, reshape)
_OPTIONS = (
    Option("enable_sink_broadcast", True, "Do elementwise work before a broadcast, not after."),
    Option("minmax_propagate_nan", True, "maximum and minimum give NaN if an operand is NaN."),
    Option("enable_floats_are_real", False, "Treat floats as real numbers, whatever the rounding."),
    Option("is_layout_sensitive", False, "Layouts are assigned, and rewrites must keep them."),
    Option("enable_broadcast_degenerate_dimension", True, "Drop size-1 axes before a broadcast."),
)
# A comparison switches both off: XLA's CPU compiler has the one, and its GPU compiler the other.
_XLA_NAMES = ("algsimp", "gpu-algebraic-simplifier")


def _run_for_gpu(driver: Driver) -> None:
    chosen_device(driver.options)  # A mistyped device is an error even if no rule consults it.
    driver.sweep()


ALGSIMP = Pass("algsimp", "Applies algebraic identities.", _RULES, _OPTIONS, xla_names=_XLA_NAMES)
GPU_SIMPLIFIER = Pass(
    "gpu-algebraic-simplifier",
    "Applies algebraic identities, and merges a convolution's biases.",
    (*rules_in(gpu), *_RULES),
    (*_OPTIONS, *DEVICE_OPTIONS),
    run=_run_for_gpu,
    xla_names=_XLA_NAMES,
)
