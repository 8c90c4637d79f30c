"""Lesson 2: algebraic simplification, and what it does to floats."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from hloexplorer.course.exercise import (
    EACH_YES_OR_NO,
    NUMBER,
    WrongAnswerError,
    exercise,
    judge_each,
    list_of,
    listed,
)
from hloexplorer.course.facts import operations, result_of
from hloexplorer.rewrite.trace import Trace
from hloexplorer.run.evaluation import number_text

_WHY_IT_GOES = {
    "divide": "Dividing is slower than multiplying, and the divisor here is a constant.",
    "exponential": "What undoes it?",
    "log": "What does it undo?",
}


@exercise(list_of(str, 'a list of opcodes, such as `["log", "add"]`'))
def opcodes_left(answer: Sequence[str], trace: Trace) -> str:
    left = operations(trace.after)
    for opcode in answer:
        if opcode not in left:
            hint = _WHY_IT_GOES.get(opcode, "Leave out parameters, constants and broadcasts.")
            raise WrongAnswerError(f"There will be no `{opcode}` in the list. {hint}")
    if set(answer) != set(left):
        raise WrongAnswerError("Something is left: the result is not simply `x`.")
    return f"These rules fire: {listed(step.formula for step in trace.steps)}."


@exercise(EACH_YES_OR_NO)
def which_are_rewritten(answer: Mapping[str, bool], traces: Mapping[str, Trace]) -> str:
    def hint(name: str) -> str:
        if traces[name].changed:
            return "Is there any value of this type for which the obvious shortcut is wrong?"
        return "Try a negative number and infinity. Would the shortcut give the same for both?"

    judge_each(answer, {name: trace.changed for name, trace in traces.items()}, hint)
    return "The two that are left alone can give NaN, which a rewrite would hide."


def _both_sides(trace: Trace, number: float) -> tuple[Any, Any, str]:
    with np.errstate(over="ignore"):
        x = np.full(trace.before.entry.parameters[0].shape.dims, float(number), np.float32)
    before, after = (result_of(module, x).flat[0] for module in (trace.before, trace.after))
    words = f"As written it gives `{number_text(before)}`, and simplified `{number_text(after)}`."
    return before, after, words


@exercise(NUMBER)
def underflowing_input(answer: float, trace: Trace) -> str:
    before, after, words = _both_sides(trace, answer)
    if not np.isfinite(after):
        raise WrongAnswerError(f"{words} The input must itself be finite in `f32`.")
    if np.isfinite(before) or answer > 0:
        raise WrongAnswerError(
            f"{words} Make the value in the middle, `exp(x)`, too small to keep."
        )
    return words


@exercise(NUMBER)
def changed_by_adding_zero(answer: float, trace: Trace) -> str:
    before, after, words = _both_sides(trace, answer)
    if not np.isnan(before) and np.signbit(before) != np.signbit(after):
        return f"{words} They are equal, until you divide by them."
    if answer == 0:
        raise WrongAnswerError(f"{words} You are very near. (Python's `-0` is the integer 0.)")
    raise WrongAnswerError(
        f"{words} Adding zero never rounds or overflows. Which of the three facts is left?"
    )


@exercise(list_of(Real, "a list of numbers"))
def exact_divisors(answer: Sequence[float], traces: Mapping[float, Trace]) -> str:
    if not set(answer) <= traces.keys():
        raise WrongAnswerError(f"Choose among {listed(traces)}.")
    for divisor, trace in traces.items():
        changed = np.count_nonzero(result_of(trace.before) != result_of(trace.after))
        if changed and divisor in answer:
            raise WrongAnswerError(
                f"With {divisor}, {changed} of the results change. Floats are binary: does "
                f"1/{divisor} come to an end in base 2?"
            )
        if not changed and divisor not in answer:
            raise WrongAnswerError("You have missed one. When is `1 / C` not rounded at all?")
    return "A power of two has an exact reciprocal, so only one rounding is left."


@exercise(list_of(Real, "two numbers"))
def both_answers(answer: Sequence[float], trace: Trace) -> str:
    before, after = (float(result_of(module)) for module in (trace.before, trace.after))
    if list(answer[:1]) != [before]:
        raise WrongAnswerError(
            "Look again at the run as written. An `f32` keeps about 7 digits, and the sum in the "
            "brackets would need 9. What is it rounded to?"
        )
    if list(answer) != [before, after]:
        raise WrongAnswerError(
            "The first is right. Now suppose that the passes bring the two constants together."
        )
    return f"It takes {len(trace.steps)} small steps to turn {before:g} into {after:g}."
