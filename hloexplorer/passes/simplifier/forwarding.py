"""Rules for ops that hand a value on unchanged, and for constants that repeat one."""

from hloexplorer.rewrite.graph import Node
from hloexplorer.rewrite.patterns import A, constant, op
from hloexplorer.rewrite.rule import rule
from hloexplorer.rewrite.site import Site


@rule("convert(A) => A, if the type stays", op("convert", A), exact=True)
def convert_to_same_type(at: Site, a: Node) -> Node:
    """The operand already has this type."""
    at.require(a.dtype == at.root.dtype, "the type stays the same")
    return a


@rule("copy(A) => A", op("copy", A), exact=True)
def remove_copy(at: Site, a: Node) -> Node:
    """HLO values never change, so a copy adds nothing. XLA puts back the copies that it needs
    when it assigns buffers."""
    return at.if_compatible(a)


@rule("tuple(…, A, …)[i] => A", op("get-tuple-element", op("tuple").named("packed")), exact=True)
def element_of_tuple(at: Site, packed: Node) -> Node:
    """Packing a value into a tuple and taking it out again gives the value."""
    return at.if_compatible(packed.operands[int(at.root.attributes["index"])])


@rule("{x, x, …, x} => broadcast(x)", constant("c"), exact=True)
def constant_as_broadcast(at: Site, c: Node) -> Node:
    """Every element is the same, so one is enough to store, and other rules know what to do with
    a broadcast of a scalar."""
    values = c.value
    if values is None or values.size < 2:
        raise at.refusal("it has several elements, and they are in the dump")
    first = values.reshape(-1)[:1]
    at.require(values.tobytes() == first.tobytes() * values.size, "every element is the same")
    return at.broadcast(at.constant(first.reshape(()), c.dtype), c.shape)
