"""The rules that the GPU's simplifier tries before those of algsimp."""

from hloexplorer.rewrite.graph import Node
from hloexplorer.rewrite.patterns import any_order, broadcast, constant, op
from hloexplorer.rewrite.rule import rule
from hloexplorer.rewrite.site import Site

_CONV = op("convolution").named("conv")
_BIAS_0 = broadcast(constant("c0")).named("first_bias")
_BIAS_1 = broadcast(constant("c1")).named("second_bias")


@rule(
    "(conv + broadcast(C0)) + broadcast(C1) => broadcast(C0 + C1) + conv",
    any_order(any_order(_CONV + _BIAS_0) + _BIAS_1),
    exact=False,
)
def merge_convolution_biases(
    at: Site, conv: Node, c0: Node, c1: Node, first_bias: Node, second_bias: Node
) -> Node:
    """cuDNN can fuse one bias into a convolution. Adding the two small constants first leaves
    one bias, where the second would have needed a full-sized side input."""
    at.require_option("enable_sink_broadcast")
    at.require(
        c0.shape.same(c1.shape), "the constants have one shape", c1, f"{c0.shape} and {c1.shape}"
    )
    at.require(
        first_bias.dimensions == second_bias.dimensions,
        "the broadcasts have the same dimensions",
        second_bias,
        f"{list(first_bias.dimensions)} and {list(second_bias.dimensions)}",
    )
    bias = at.broadcast(at.op("add", c0, c1), first_bias.shape, first_bias.dimensions)
    return at.like_root("add", bias, conv)
