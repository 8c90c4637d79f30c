"""cuBLAS's custom calls, restated as the dots that they are."""

import math
from typing import Any

from hloexplorer.errors import HloError
from hloexplorer.ir import dtypes
from hloexplorer.ir.backend_config import read_backend_config
from hloexplorer.rewrite.graph import Node
from hloexplorer.rewrite.site import Site

GEMM_TARGETS = ("__cublas$gemm", "__cublas$lt$matmul")
_DIMENSIONS = [f"{side}_{kind}" for side in ("lhs", "rhs") for kind in ("batch", "contracting")]


def gemm_results(at: Site) -> list[Node]:
    """The elements of the call's result: the product, any auxiliary output, and the workspace."""
    call = at.root
    try:
        config = read_backend_config(call.attributes["backend_config"]) or {}
        results = _results(at, config.get("gemm_backend_config", config))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise HloError(f"'{call.name}' cannot run: its backend_config is not a GEMM's.") from None
    shapes = list(call.shape.leaves())
    converted = [at.convert(each, s.dtype) for each, s in zip(results, shapes, strict=False)]
    return converted + [at.filled(0, shape) for shape in shapes[len(results) :]]


def _results(at: Site, config: dict[str, Any]) -> list[Node]:
    shape, numbers = next(at.root.shape.leaves()), config["dot_dimension_numbers"]
    if dtypes.is_float(shape.dtype) and dtypes.bit_width(shape.dtype) < 32:
        shape = shape.with_dtype("f32")  # cuBLAS rounds only once, at the end.
    lhs, rhs, *addends = (at.convert(each, shape.dtype) for each in at.root.operands)
    settings = {
        f"{k}_dims": list(map(int, numbers.get(f"{k}_dimensions", ()))) for k in _DIMENSIONS
    }

    def scaled(value: Node, factor: complex) -> Node:
        return value if factor == 1 else at.op("multiply", value, at.filled(factor, shape))

    alpha = config.get("alpha_real", 0)
    if config.get("alpha_imag"):
        alpha = complex(alpha, config["alpha_imag"])
    value = scaled(at.op("dot", lhs, rhs, shape=shape, **settings), alpha)
    if beta := config.get("beta", 0):
        value = at.op("add", value, scaled(addends.pop(0), beta))
    epilogue = set(config.get("epilogue", "DEFAULT").split("_"))
    if unknown := epilogue - {"DEFAULT", "BIAS", "RELU", "GELU", "SILU", "AUX"}:
        raise HloError(f"'{at.root.name}' cannot run: we do not know its epilogue, {min(unknown)}.")
    if "BIAS" in epilogue:
        value = at.op("add", value, _along_minor_axes(at, addends[0], value))
    return [_activated(at, value, epilogue), *[value] * ("AUX" in epilogue)]


def _along_minor_axes(at: Site, bias: Node, product: Node) -> Node:
    """A bias runs along the axes that are contiguous in the result's memory."""
    shape, axes = product.shape, list[int]()
    for axis in shape.minor_to_major:
        if not axes or math.prod(shape.dims[n] for n in axes) < bias.shape.size:
            axes.append(axis)
    axes.sort()
    return at.broadcast(at.reshape(bias, [shape.dims[n] for n in axes]), shape, axes)


def _activated(at: Site, x: Node, epilogue: set[str]) -> Node:
    def times(a: Node, b: Node | float) -> Node:
        return at.op("multiply", a, b if isinstance(b, Node) else at.filled(b, x.shape))

    if "RELU" in epilogue:
        return at.op("maximum", x, at.filled(0, x.shape))
    if "SILU" in epilogue:
        return times(x, at.op("logistic", x))
    if "GELU" in epilogue:  # cuBLAS uses the approximation with tanh.
        inner = times(
            at.op("add", x, times(times(times(x, x), x), 0.044715)), math.sqrt(2 / math.pi)
        )
        return times(x, times(at.op("add", at.op("tanh", inner), at.filled(1, x.shape)), 0.5))
    return x
