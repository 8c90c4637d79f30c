"""JAX functions into HLO text. This runs in the user's process, where the function lives."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from hloexplorer.ir.dtypes import Array
from hloexplorer.xla import jax_api

BARRIER_NAME = "hloexplorer_keep"
"""The op_name of the barriers that stop the conversion to HLO from folding `x + 0` and the like."""

_FOLDED_BY_CONVERSION = {
    f"stablehlo.{name}"
    for name in ("add", "and", "divide", "maximum", "minimum", "multiply", "or", "subtract", "xor")
}

jax_api.hide_from_source_locations(str(Path(__file__).parents[1]))


def is_array(value: object) -> bool:
    return isinstance(value, jax.Array | np.ndarray | np.generic | jax.ShapeDtypeStruct)


def holds_arrays(value: object) -> bool:
    return any(map(is_array, jax.tree.leaves(value)))


def lower(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    static_argnums: Iterable[int],
    static_argnames: Iterable[str],
) -> tuple[str, list[Array | None]]:
    """The HLO text, and each parameter's example value if it has one."""
    jitted = function
    if static_argnums or static_argnames or not jax_api.is_jitted(function):
        jitted = jax.jit(
            function,
            static_argnums=tuple(static_argnums) or None,
            static_argnames=tuple(static_argnames) or None,
            keep_unused=True,
        )
    with jax_api.embedding_constants():
        lowered = jitted.lower(*args, **kwargs)  # type: ignore[attr-defined]
    numbers, names = jax_api.static_arguments(jitted)
    traced_args = [
        a for n, a in enumerate(args) if n not in numbers and n - len(args) not in numbers
    ]
    leaves = jax.tree.leaves((traced_args, {k: v for k, v in kwargs.items() if k not in names}))
    examples = [_example(leaf) for leaf in jax_api.parameter_values(lowered, leaves)]
    return lowered_text(lowered), examples


def _example(leaf: Any) -> Array | None:
    if isinstance(leaf, jax.ShapeDtypeStruct | jax.core.Tracer):
        return None
    if isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
        leaf = jax.random.key_data(leaf)
    return np.array(leaf)


def stage_text(stage: object) -> str | None:
    """The HLO of a Lowered or a Compiled. None for anything else."""
    if isinstance(stage, jax.stages.Lowered):
        return lowered_text(stage)
    if isinstance(stage, jax.stages.Compiled):
        return jax_api.compiled_text(stage.runtime_executable())
    return None


def lowered_text(lowered: Any) -> str:
    original = lowered.compiler_ir("stablehlo")
    with original.context, ir.Location.name(BARRIER_NAME):
        module = ir.Module.parse(jax_api.bytecode(original))  # JAX caches the original.
        _put_barriers_on_constants(module)
        with jax_api.xla_errors("JAX cannot convert this to HLO"):
            return jax_api.stablehlo_to_text(module)


def _put_barriers_on_constants(module: Any) -> None:
    """At each use, not at the definition: a region may capture a constant but not a barrier."""
    constants: set[Any] = set()
    uses: list[tuple[Any, int]] = []

    def visit(op: Any) -> Any:
        is_constant = [operand in constants for operand in op.operands]
        if op.name == "stablehlo.constant" or (is_constant and all(is_constant)):
            constants.update(op.results)
        elif op.name in _FOLDED_BY_CONVERSION:
            uses.extend((op, index) for index, holds in enumerate(is_constant) if holds)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    for op, index in uses:
        with ir.InsertionPoint(op):
            op.operands[index] = stablehlo.OptimizationBarrierOp([op.operands[index]]).results[0]
