"""Rules for subtract, multiply, divide, maximum and minimum."""

import math

import numpy as np

from hloexplorer.ir import dtypes
from hloexplorer.rewrite.graph import Node
from hloexplorer.rewrite.patterns import (
    ONE,
    ZERO,
    A,
    Pattern,
    broadcast,
    constant,
    is_all,
    non_constant,
    op,
)
from hloexplorer.rewrite.rule import rule
from hloexplorer.rewrite.site import Site

_CONSTANT_OR_BROADCAST = constant("c") | broadcast(constant("c"))


def _spread_like(at: Site, small: Node, model: Node) -> Node:
    """`small`, broadcast in the way that `model` is, if it is."""
    if model.opcode != "broadcast":
        return small
    return at.broadcast(small, model.shape, model.dimensions)


@rule("A - 0 => A", A - ZERO, exact=False)
def subtract_zero(at: Site, a: Node) -> Node:
    """Subtracting zero changes nothing, except that -0.0 - -0.0 was +0.0."""
    return at.if_compatible(a)


@rule("A - C => A + (-C)", non_constant("a") - _CONSTANT_OR_BROADCAST, exact=True)
def subtract_constant_as_add(at: Site, a: Node, c: Node) -> Node:
    """The constant can be negated at compile time, and there are more rules for add."""
    return at.like_root("add", a, _spread_like(at, at.op("negate", c), at.root.operands[1]))


@rule("A * 1 => A", (A * ONE) | (ONE * A), exact=True)
def multiply_by_one(at: Site, a: Node) -> Node:
    """Multiplying by one changes nothing."""
    return at.if_compatible(a)


@rule("A / 1 => A", A / ONE, exact=True)
def divide_by_one(at: Site, a: Node) -> Node:
    """Dividing by one changes nothing."""
    return at.if_compatible(a)


@rule("A / C => A * (1 / C)", non_constant("a") / _CONSTANT_OR_BROADCAST, exact=False)
def divide_by_constant(at: Site, a: Node, c: Node) -> Node:
    """A multiply is much cheaper than a divide. The reciprocal is rounded, so the last bit of the
    result can differ, unless C is a power of two."""
    at.require(dtypes.is_inexact(c.dtype), "the type is floating-point", found=f"it is {c.dtype}")
    if c.value is None:
        raise at.refusal("the constant's values are in the dump", c)
    with np.errstate(all="ignore"):
        reciprocal = at.constant(np.ones_like(c.value) / c.value, c.dtype)
    return at.like_root("multiply", a, _spread_like(at, reciprocal, at.root.operands[1]))


def _extreme(name: str, *, greatest: bool) -> Pattern:
    def is_extreme(node: Node) -> bool:
        if dtypes.is_integer(node.dtype):
            return is_all(node, dtypes.integer_range(node.dtype)[greatest])
        return dtypes.is_float(node.dtype) and is_all(node, math.inf if greatest else -math.inf)

    constants = op(frozenset({"broadcast", "constant"})).named(name)
    return constants.where(is_extreme, f"the {name} value of its type")


_LEAST, _GREATEST = _extreme("least", greatest=False), _extreme("greatest", greatest=True)


@rule("max(A, -inf) => A", op("maximum", _LEAST, A) | op("maximum", A, _LEAST), exact=True)
def maximum_with_least(at: Site, a: Node) -> Node:
    """Nothing is less than the least value of its type. JAX's softmax starts with this, in case
    a row is empty."""
    if dtypes.is_float(a.dtype):
        at.require_option("minmax_propagate_nan")
    return a


@rule("min(A, inf) => A", op("minimum", _GREATEST, A) | op("minimum", A, _GREATEST), exact=True)
def minimum_with_greatest(at: Site, a: Node) -> Node:
    """Nothing is greater than the greatest value of its type."""
    if dtypes.is_float(a.dtype):
        at.require_option("minmax_propagate_nan")
    return a
