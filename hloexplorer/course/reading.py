"""Lesson 1: reading HLO."""

from collections.abc import Callable, Sequence
from typing import Any

from hloexplorer.course.exercise import (
    FUNCTION,
    NUMBER,
    TEXT,
    WrongAnswerError,
    exercise,
    list_of,
    listed,
)
from hloexplorer.course.facts import require_same_values, result_of, traced_like
from hloexplorer.ir.module import Module
from hloexplorer.passes.registry import run_passes


@exercise(TEXT)
def result_shape(answer: str, module: Module) -> str:
    shape = module.entry.root.shape
    dtype, bracket, sizes = answer.replace(" ", "").partition("{")[0].partition("[")
    dims = sizes.removesuffix("]").split(",")
    true_dims = [str(each) for each in shape.dims]
    if not (dtype and bracket):
        raise WrongAnswerError("Write the element type and then the sizes, as in `f32[8,4]`.")
    if dtype != shape.dtype:
        raise WrongAnswerError(
            f"The element type is not `{dtype}`. The result has the type of the arguments, and HLO "
            "writes it short: `f32` for float32, `bf16` for bfloat16, `s32` for int32."
        )
    if sorted(dims) == sorted(true_dims) and dims != true_dims:
        raise WrongAnswerError("The sizes are right, but their order is that of einsum's output.")
    if dims != true_dims:
        raise WrongAnswerError(
            "The type is right. For the sizes, follow the letters after einsum's arrow: a letter "
            "that is missing there is summed over, and its size is gone."
        )
    return f"The root is `{module.entry.root.name}`, and in full its shape is `{shape}`."


@exercise(list_of(int, "a list of axes, such as `[2]`"))
def broadcast_dimensions(answer: Sequence[int], module: Module) -> str:
    last = module.all_with_opcode("broadcast")[-1]
    kept = last.ints("dimensions")
    operand = module.entry.instructions[last.operands[0]].shape.text(layout=False)
    if tuple(answer) == kept:
        return f"The `{operand}` lies along {list(kept)}, and is repeated along the rest."
    if set(answer) == set(range(last.shape.rank)) - set(kept):
        raise WrongAnswerError(
            "That is where the values are repeated. `dimensions` says the opposite: which axes of "
            "the result the operand's own axes become."
        )
    raise WrongAnswerError(
        f"`dimensions` has one entry for each axis of the operand, which is `{operand}`. Where "
        f"does that size stand in `{last.shape.text(layout=False)}`? Axes count from 0."
    )


@exercise(list_of(int, "a list of whole numbers"))
def memory_order(answer: Sequence[int], module: Module) -> str:
    in_memory = result_of(module).tolist()
    if list(answer) == in_memory:
        return "The axis that a layout lists first changes fastest, so this is column by column."
    if list(answer) == sorted(in_memory):
        raise WrongAnswerError(
            "That is row-major order, `{1,0}`, as the constant has. The `copy` has another layout: "
            "the axis that it lists first changes fastest as you walk through memory."
        )
    raise WrongAnswerError(
        f"List all {len(in_memory)} elements. Start at index [0, 0], and step along the axis that "
        "the copy's layout lists first until it ends; then take one step along the other."
    )


@exercise(list_of(int, "two whole numbers"))
def loop_sines(answer: Sequence[int], unrolled: Module, rolled: Module) -> str:
    counts = [len(each.all_with_opcode("sine")) for each in (unrolled, rolled)]
    if list(answer[:1]) != counts[:1]:
        raise WrongAnswerError(
            "Look again at the Python loop. It runs while JAX traces, and XLA never sees it: each "
            "call of `jnp.sin` leaves an instruction behind."
        )
    if list(answer) != counts:
        raise WrongAnswerError(
            "The first is right. `fori_loop` traces its body just once, and that body becomes a "
            "computation of its own. Count lines of HLO, not how often they run."
        )
    return "That is why a long Python loop is slow to compile, and `fori_loop` and `scan` are not."


@exercise(FUNCTION)
def back_to_jax(answer: Callable[..., Any], module: Module) -> str:
    hint = (
        "Read from the root up. Which axis does the `reduce` remove, what does its computation do, "
        "and which operand does `select` take where the comparison is true?"
    )
    require_same_values(traced_like(answer, module), module, hint, least=-2)
    return "On random input, your function and the module give the same values."


@exercise(NUMBER)
def instructions_left(answer: float, module: Module) -> str:
    before = len(module.entry.instructions)
    after = [each.opcode for each in run_passes(module).after.entry.instructions.values()]
    if answer == len(after):
        return f"Of {before}, these stay: {listed(after)}."
    if answer > len(after):
        raise WrongAnswerError(
            "Fewer. Follow `b` to the `add`: how many instructions does it really take to get from "
            "its shape to the shape of the sum?"
        )
    raise WrongAnswerError(
        "More. Parameters are instructions too, and `add` needs two operands of one shape, so "
        "something must still stretch `b`."
    )
