"""Shapes of leaves and of elementwise ops."""

from hloexplorer.ir import dtypes, literal
from hloexplorer.ir.inference.op import Op, ShapeError, infers, listed, need
from hloexplorer.ir.opcodes import BINARY_ELEMENTWISE, UNARY_ELEMENTWISE
from hloexplorer.ir.shape import Shape

_DIRECTIONS = ("EQ", "NE", "LT", "LE", "GT", "GE")


@infers("constant")
def constant(op: Op) -> Shape:
    if op.declared.is_array and not literal.is_elided(op.instruction.payload):
        try:
            literal.read_literal(op.instruction.payload, op.declared)
        except (ValueError, OverflowError) as error:
            raise ShapeError(f"bad constant: {error}") from None
    return op.declared


@infers("iota")
def iota(op: Op) -> Shape:
    op.exactly(0)
    (_,) = op.axes("iota_dimension", op.declared_array.rank)
    return op.declared


@infers("replica-id", "partition-id")
def device_id(op: Op) -> Shape:
    op.exactly(0)
    return Shape("u32")


@infers(*UNARY_ELEMENTWISE - {"copy", "bitcast-convert"})
def unary(op: Op) -> Shape:
    (operand,) = op.arrays(1)
    match op.opcode:
        case "convert":
            return operand.with_dtype(op.declared_array.dtype)
        case "is-finite":
            return operand.with_dtype("pred")
        case "abs" | "real" | "imag":
            return operand.with_dtype(dtypes.component_type(operand.dtype))
    return operand


@infers("bitcast-convert")
def bitcast_convert(op: Op) -> Shape:
    (operand,), result = op.arrays(1), op.declared_array
    bits = [shape.size * dtypes.bit_width(shape.dtype) for shape in (operand, result)]
    need(bits[0] == bits[1], f"it turns {bits[0]} bits into {bits[1]}")
    return result


@infers(*BINARY_ELEMENTWISE - {"stochastic-convert"})
def binary(op: Op) -> Shape:
    lhs, rhs = op.arrays(2)
    if not lhs.compatible(rhs):
        raise ShapeError(f"{op.opcode} needs operands of one shape, not {listed([lhs, rhs])}")
    if op.opcode == "compare":
        known = op.attribute("direction").upper() in _DIRECTIONS
        need(known, f"direction must be one of {', '.join(_DIRECTIONS)}")
        return lhs.with_dtype("pred")
    if op.opcode == "complex":
        return lhs.with_dtype("c128" if lhs.dtype == "f64" else "c64")
    return lhs


@infers("select")
def select(op: Op) -> Shape:
    predicate, on_true, on_false = op.arrays(3)
    if not on_true.compatible(on_false):
        raise ShapeError(f"the branches differ: {listed([on_true, on_false])}")
    if predicate.dtype != "pred" or predicate.dims not in ((), on_true.dims):
        wanted = listed([on_true.with_dtype("pred")])
        raise ShapeError(f"the predicate must be {wanted}, not {listed([predicate])}")
    return on_true


@infers("clamp")
def clamp(op: Op) -> Shape:
    low, operand, high = op.arrays(3)
    for bound in (low, high):
        fits = bound.dtype == operand.dtype and bound.dims in ((), operand.dims)
        need(fits, f"{listed([bound])} cannot bound {listed([operand])}")
    return operand
