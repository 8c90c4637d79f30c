"""Rules for reshape and transpose."""

from hloexplorer.ir.reshapes import unmodified_axes
from hloexplorer.rewrite.graph import Node
from hloexplorer.rewrite.patterns import A, broadcast, op
from hloexplorer.rewrite.rule import rule
from hloexplorer.rewrite.site import Site


@rule("reshape(A) => A, if the shape stays", op("reshape", A), exact=True)
def reshape_to_same_shape(at: Site, a: Node) -> Node:
    """The operand already has this shape."""
    at.require(at.same_shape(at.root, a), "the shape stays the same")
    return a


@rule("reshape(reshape(A)) => reshape(A)", op("reshape", op("reshape", A)), exact=True)
def merge_reshapes(at: Site, a: Node) -> Node:
    """A reshape keeps the elements in order, so only the last shape matters."""
    return at.reshape(a, at.root.shape)


@rule(
    "reshape(broadcast(A)) => broadcast(A)",
    op("reshape", broadcast(A).named("broadcast")),
    exact=True,
)
def reshape_of_broadcast(at: Site, a: Node, broadcast: Node) -> Node:
    """The reshape touches only dimensions that the broadcast added, so A can be broadcast
    straight to the final shape."""
    kept = unmodified_axes(broadcast.shape.dims, at.root.shape.dims)
    at.require(all(axis in kept for axis in broadcast.dimensions), "A's own axes are left alone")
    return at.broadcast(a, at.root.shape, (kept[axis] for axis in broadcast.dimensions))


@rule("transpose(A) => A, if no axis moves", op("transpose", A), exact=True)
def transpose_to_same_order(at: Site, a: Node) -> Node:
    """Every axis stays where it is."""
    at.require(list(at.root.dimensions) == sorted(at.root.dimensions), "no axis moves")
    return at.if_compatible(a)


@rule(
    "transpose(transpose(A)) => transpose(A)",
    op("transpose", op("transpose", A).named("inner")),
    exact=True,
)
def merge_transposes(at: Site, a: Node, inner: Node) -> Node:
    """Two reorderings of the axes make one."""
    order = (inner.dimensions[axis] for axis in at.root.dimensions)
    return at.like_root("transpose", a, dimensions=order)
