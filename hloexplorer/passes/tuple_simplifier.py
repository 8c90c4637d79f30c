"""tuple-simplifier: removes packing and unpacking that cancel."""

from hloexplorer.passes.simplifier.structure import element_of_tuple
from hloexplorer.rewrite.graph import Node
from hloexplorer.rewrite.patterns import op, var
from hloexplorer.rewrite.pipeline import Pass
from hloexplorer.rewrite.rule import rule
from hloexplorer.rewrite.site import Site


@rule(
    "tuple(T[0], T[1], …) => T",
    op("tuple", op("get-tuple-element", var("t"))),
    exact=True,
    example="t = opt-barrier(tuple(x, y)); tuple(get-tuple-element(t), index=0, get-tuple-element(t), index=1)",
)
def repack_whole_tuple(at: Site, t: Node) -> Node:
    """Taking every element out of a tuple and packing them in the same order gives the tuple."""
    for index, part in enumerate(at.root.operands):
        is_in_place = (
            part.opcode == "get-tuple-element"
            and part.operands == [t]
            and part.ints("index") == (index,)
        )
        at.require(is_in_place, f"operand {index} is element {index} of T", part)
    return at.if_compatible(t)


TUPLE_SIMPLIFIER = Pass(
    "tuple-simplifier",
    "Removes packing and unpacking that cancel.",
    (repack_whole_tuple, element_of_tuple),
    xla_class="TupleSimplifier",
)
