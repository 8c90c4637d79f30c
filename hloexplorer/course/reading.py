"""Lesson 1: reading HLO."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hloexplorer.course.exercise import FUNCTION, NUMBER, TEXT, WrongAnswerError, exercise, list_of
from hloexplorer.course.facts import listed, result_of, with_opcode
from hloexplorer.ir.module import Module
from hloexplorer.loading.jax_functions import from_jax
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
    last = with_opcode(module, "broadcast")[-1]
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
    counts = [len(with_opcode(each, "sine")) for each in (unrolled, rolled)]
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
    shape = module.entry.parameters[0].shape
    x = np.random.default_rng(0).standard_normal(shape.dims, np.float32)
    wanted, got = result_of(module, x), result_of(from_jax(answer, x), x)
    if got.shape != wanted.shape:
        raise WrongAnswerError(
            f"Your result has the shape {got.shape}, and the module's has {wanted.shape}. A "
            "`reduce` removes the axes that its `dimensions` lists."
        )
    if not np.allclose(got, wanted, rtol=1e-4, atol=1e-5):
        raise WrongAnswerError(
            f"The shape is right, but on random input yours starts with {got.flat[0]:.3f} and the "
            f"module's with {wanted.flat[0]:.3f}. Read from the root up. What does the reduce's "
            "computation do, and which operand does `select` take where the comparison is true?"
        )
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
