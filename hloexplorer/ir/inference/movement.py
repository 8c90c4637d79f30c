"""Shapes of the ops that move data about."""

from hloexplorer.ir import attributes, dtypes, windows
from hloexplorer.ir.inference.op import Op, ShapeError, infers, listed, need
from hloexplorer.ir.shape import Layout, Shape, array_shape, tuple_shape


@infers("copy", "opt-barrier")
def unchanged(op: Op) -> Shape:
    return op.exactly(1)[0]


@infers("tuple")
def make_tuple(op: Op) -> Shape:
    return tuple_shape(op.operands)


@infers("get-tuple-element")
def get_tuple_element(op: Op) -> Shape:
    (operand,), index = op.exactly(1), int(op.attribute("index"))
    if not 0 <= index < len(operand.elements):
        raise ShapeError(f"{listed([operand])} has no element {index}")
    return operand.elements[index]


@infers("broadcast")
def broadcast(op: Op) -> Shape:
    (operand,), result = op.arrays(1), op.declared_array
    axes = op.axes("dimensions", result.rank, optional=True)
    need(len(axes) == operand.rank, f"dimensions must place each of {operand.rank} operand axes")
    if tuple(result.dims[axis] for axis in axes) != operand.dims:
        raise ShapeError(f"{listed([operand])} does not fit axes {axes} of {listed([result])}")
    return result.with_dtype(operand.dtype)


@infers("reshape")
def reshape(op: Op) -> Shape:
    (operand,), result = op.arrays(1), op.declared_array
    need(operand.size == result.size, f"it turns {operand.size} elements into {result.size}")
    return result.with_dtype(operand.dtype)


@infers("bitcast")
def bitcast(op: Op) -> Shape:
    op.exactly(1)
    return op.declared


@infers("transpose")
def transpose(op: Op) -> Shape:
    (operand,) = op.arrays(1)
    axes = op.axes("dimensions", operand.rank)
    need(len(axes) == operand.rank, f"dimensions must order all {operand.rank} axes")
    # As in XLA, the layout is permuted too, so that no data has to move.
    layout = Layout(tuple(map(axes.index, operand.minor_to_major))) if axes else None
    return Shape(operand.dtype, tuple(operand.dims[axis] for axis in axes), layout)


@infers("reverse")
def reverse(op: Op) -> Shape:
    (operand,) = op.arrays(1)
    op.axes("dimensions", operand.rank)
    return operand


@infers("slice")
def static_slice(op: Op) -> Shape:
    (operand,) = op.arrays(1)
    bounds = attributes.slice_bounds(op.attribute("slice"))
    need(len(bounds) == operand.rank, f"slice must give a range for each of {operand.rank} axes")
    for bound, size in zip(bounds, operand.dims, strict=True):
        inside = 0 <= bound.start <= bound.stop <= size and bound.step > 0
        need(inside, f"[{bound.start}:{bound.stop}] is not within an axis of size {size}")
    return array_shape(operand.dtype, (len(range(b.start, b.stop, b.step)) for b in bounds))


def _check_window_fits(op: Op, sizes: tuple[int, ...], first_index: int) -> None:
    operand, indices = op.operands[0], op.operands[first_index:]
    fits = len(sizes) == operand.rank and all(map(int.__le__, sizes, operand.dims))
    need(fits, f"a slice of {list(sizes)} does not fit in {listed([operand])}")
    one_each = sum(index.size for index in indices) == operand.rank
    all_integers = all(dtypes.is_integer(index.dtype) for index in indices)
    need(one_each and all_integers, f"it needs {operand.rank} integer start indices")


@infers("dynamic-slice")
def dynamic_slice(op: Op) -> Shape:
    sizes = attributes.ints(op.attribute("dynamic_slice_sizes"))
    operand = op.arrays()[0]
    _check_window_fits(op, sizes, first_index=1)
    return array_shape(operand.dtype, sizes)


@infers("dynamic-update-slice")
def dynamic_update_slice(op: Op) -> Shape:
    operand, update, *_ = op.arrays(max(2, len(op.operands)))
    need(operand.dtype == update.dtype, f"the update is {update.dtype}, not {operand.dtype}")
    _check_window_fits(op, update.dims, first_index=2)
    return operand


@infers("concatenate")
def concatenate(op: Op) -> Shape:
    parts = op.arrays()
    (axis,) = op.axes("dimensions", parts[0].rank)
    if (
        len({(part.dtype, part.rank, part.dims[:axis], part.dims[axis + 1 :]) for part in parts})
        > 1
    ):
        raise ShapeError(f"{listed(parts)} may differ only in axis {axis}")
    dims = list(parts[0].dims)
    dims[axis] = sum(part.dims[axis] for part in parts)
    return array_shape(parts[0].dtype, dims)


@infers("pad")
def pad(op: Op) -> Shape:
    operand, value = op.arrays(2)
    need(value.compatible(Shape(operand.dtype)), f"the padding value must be {operand.dtype}[]")
    axes = zip(windows.read_padding(op.instruction.attributes), operand.dims, strict=True)
    return array_shape(operand.dtype, (padding.padded(size) for padding, size in axes))


@infers("gather")
def gather(op: Op) -> Shape:
    operand, indices = op.arrays(2)
    need(dtypes.is_integer(indices.dtype), f"the indices must be integers, not {indices.dtype}")
    sizes = attributes.ints(op.attribute("slice_sizes"))
    fits = len(sizes) == operand.rank and all(map(int.__le__, sizes, operand.dims))
    need(fits, f"a slice of {list(sizes)} does not fit in {listed([operand])}")
    op.axes("start_index_map", operand.rank)
    dropped = op.instruction.ints("collapsed_slice_dims")
    dropped += op.instruction.ints("operand_batching_dims")
    window = [size for axis, size in enumerate(sizes) if axis not in dropped]
    index_axis = int(op.attribute("index_vector_dim"))
    dims = [size for axis, size in enumerate(indices.dims) if axis != index_axis]
    for axis, size in zip(op.instruction.ints("offset_dims"), window, strict=True):
        dims.insert(axis, size)
    return array_shape(operand.dtype, dims)


@infers("collective-permute", "collective-permute-start")
def collective_permute(op: Op) -> Shape:
    pairs = attributes.int_lists(op.attribute("source_target_pairs"))
    need(op.operands, "it needs an operand to send")
    need(all(len(pair) == 2 for pair in pairs), "each of source_target_pairs must be a pair")
    is_plain = op.opcode == "collective-permute" and len(op.operands) == 1
    return op.operands[0] if is_plain else op.declared
