"""The shape that an instruction must have, given its operands and attributes."""

from collections.abc import Mapping, Sequence

from hloexplorer.ir.inference import calls, contractions, elementwise, movement
from hloexplorer.ir.inference.op import INFERENCES, Op, ShapeError
from hloexplorer.ir.module import Computation, Instruction
from hloexplorer.ir.shape import Shape

__all__ = ["ShapeError", "calls", "contractions", "elementwise", "infer_shape", "movement"]


def infer_shape(
    instruction: Instruction,
    operands: Sequence[Shape],
    computations: Mapping[str, Computation],
    *,
    declared: bool = True,
) -> Shape:
    """Raises ShapeError if the operands do not suit the op. An unknown op keeps its own shape.

    With `declared=False` the instruction's own shape is not consulted.
    """
    op = Op(instruction, operands, computations, declared)
    infer = INFERENCES.get(instruction.opcode)
    try:
        return infer(op) if infer else op.declared
    except (ValueError, LookupError, TypeError, ArithmeticError):
        raise ShapeError(f"the attributes do not suit this {instruction.opcode}") from None
