"""What each collective hands to each device, for running as written."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from hloexplorer.ir import attributes
from hloexplorer.ir.dtypes import Array
from hloexplorer.ir.module import Instruction
from hloexplorer.ir.shape import Shape, array_shape

Reducer: TypeAlias = Callable[[Array, Array, Shape], Array]


def participants(collective: Instruction, device: int, device_count: int) -> Sequence[int]:
    """The devices that must reach this collective before `device` can go on, in group order."""
    if collective.opcode == "collective-permute":
        return range(device_count)
    groups = attributes.int_lists(collective.attributes["replica_groups"])
    return next((group for group in groups if device in group), [device])


def exchange(
    collective: Instruction, operands: Mapping[int, Sequence[Any]], combine: Reducer
) -> dict[int, Any]:
    """Each participant's result, from each participant's operands."""
    sent = [[np.asarray(operand) for operand in each] for each in operands.values()]
    if collective.opcode == "all-to-all" and "dimensions" not in collective.attributes:
        return {device: tuple(each[n] for each in sent) for n, device in enumerate(operands)}
    received = [
        _exchange_one(collective, list(operands), parts, shape.dtype, combine)
        for parts, shape in zip(zip(*sent, strict=True), collective.shape.leaves(), strict=True)
    ]
    per_device = zip(operands, zip(*received, strict=True), strict=True)
    return {n: values if collective.shape.is_tuple else values[0] for n, values in per_device}


def _exchange_one(
    collective: Instruction,
    devices: list[int],
    parts: Sequence[Array],
    dtype: str,
    combine: Reducer,
) -> list[Array]:
    count, (axis,) = len(parts), collective.ints("dimensions") or (0,)
    match collective.opcode:
        case "collective-permute":
            pairs = attributes.int_lists(collective.attributes["source_target_pairs"])
            sources = {target: source for source, target in pairs}
            return [parts[sources[n]] if n in sources else np.zeros_like(parts[0]) for n in devices]
        case "collective-broadcast":
            groups = attributes.int_lists(collective.attributes["replica_groups"])
            return [parts[0] if tuple(devices) in groups else np.zeros_like(parts[0])] * count
        case "all-gather":
            return [np.concatenate(list(map(np.atleast_1d, parts)), axis)] * count
        case "all-to-all":
            pieces = [np.split(part, count, axis) for part in parts]
            return [np.concatenate(column, axis) for column in zip(*pieces, strict=True)]
    shape = array_shape(dtype, parts[0].shape)
    total = reduce(lambda a, b: combine(a, b, shape), parts)
    return (
        np.split(total, count, axis) if collective.opcode == "reduce-scatter" else [total] * count
    )
