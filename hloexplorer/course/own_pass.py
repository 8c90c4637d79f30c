"""Lesson 7: writing your own pass."""

from collections.abc import Mapping, Sequence

import numpy as np

from hloexplorer.course.exercise import (
    EACH_YES_OR_NO,
    NUMBER,
    RULE,
    WrongAnswerError,
    exercise,
    judge_each,
    listed,
)
from hloexplorer.course.facts import operations, require_same_values, result_of
from hloexplorer.ir.module import Module
from hloexplorer.ir.parser import parse
from hloexplorer.passes.registry import PassChoice, run_passes
from hloexplorer.rewrite.rule import Rule
from hloexplorer.rewrite.trace import StoppedError, Trace

_LOG_OF_SUM = """
x = f32[] parameter(0)
one = f32[] constant(1)
sum = f32[] add(one, x)
result = f32[] log(sum)
"""
_PRODUCTS = """
a = f32[4] parameter(0)
b = f32[4] parameter(1)
c = f32[4] parameter(2)
left = f32[4] multiply(a, b)
right = f32[4] multiply(a, c)
sum = f32[4] add(left, right)
"""


@exercise(NUMBER)
def times_fired(answer: float, trace: Trace) -> str:
    if answer < len(trace.steps):
        raise WrongAnswerError(
            "More. By the time that the pass reaches the second add, the first has been replaced. "
            "By what?"
        )
    if answer > len(trace.steps):
        raise WrongAnswerError(
            "Fewer. A pattern looks only at an add's own two operands, and does not reorder a sum. "
            "What are the operands of the last add?"
        )
    return "One rewrite made the next match, and `bonus` broke the chain."


def _fired(rule: Rule, text: str, case: str) -> Trace:
    trace = run_passes(parse(text), [rule])
    if not trace.changed:
        raise WrongAnswerError(f"Your rule should rewrite {case}, and it leaves that alone.")
    return trace


@exercise(RULE)
def log_plus_one_rule(answer: Rule) -> str:
    trace = _fired(answer, _LOG_OF_SUM, "`log(1 + x)`")
    hint = "`log-plus-one` adds the one itself, so give it just `a`."
    require_same_values(trace.after, trace.before, hint)
    before, after = (result_of(module, 1e-10) for module in (trace.before, trace.after))
    if after == before:
        raise WrongAnswerError(f"At 1e-10 it still gives {after:g}. Use the op `log-plus-one`.")
    return f"At 1e-10 the result was {before:g}, and now it is {after:g}."


@exercise(RULE)
def cancelling_rule(answer: Rule) -> str:
    def difference(dtype: str) -> str:
        return f"x = {dtype}[] parameter(0)\nresult = {dtype}[] subtract(x, x)"

    for dtype in ("f32", "bf16", "f16"):
        trace = run_passes(parse(difference(dtype)), [answer])
        if trace.changed:
            before, after = (float(result_of(m, np.inf)) for m in (trace.before, trace.after))
            raise WrongAnswerError(
                f"Your rule fires for `{dtype}`. There `inf - inf` is {before:g}, and your rule "
                f"makes it {after:g}."
            )
    for dtype in ("s32", "s8", "u32"):
        trace = _fired(answer, difference(dtype), f"`x - x` for `{dtype}`")
        if result_of(trace.after, 7) != result_of(trace.before, 7):
            raise WrongAnswerError(f"For `{dtype}`, your replacement is not zero.")
    return "It fires for integers, and leaves floats their NaNs."


@exercise(RULE)
def factoring_rule(answer: Rule) -> str:
    trace = _fired(answer, _PRODUCTS, "`a * b + a * c`, where each product has one user")
    require_same_values(trace.after, trace.before, "Add `b` and `c`, and multiply `a` by that.")
    if len(operations(trace.after)) >= len(operations(trace.before)):
        raise WrongAnswerError(f"That saves nothing: it leaves {listed(operations(trace.after))}.")
    for product in ("left", "right"):
        shared = run_passes(parse(f"{_PRODUCTS}more = f32[4] divide(sum, {product})"), [answer])
        if shared.changed:
            before, after = (len(operations(module)) for module in (shared.before, shared.after))
            raise WrongAnswerError(
                f"It also fires where `{product}` has a second user, and turns {before} operations "
                f"into {after}. `{product}.users` holds its users."
            )
    return "It saves a multiplication where it can, and otherwise keeps still."


@exercise(EACH_YES_OR_NO)
def which_end(
    answer: Mapping[str, bool], pipelines: Mapping[str, Sequence[PassChoice]], module: Module
) -> str:
    def comes_to_an_end(passes: Sequence[PassChoice]) -> bool:
        try:
            run_passes(module, passes, fixed_point=True)
        except StoppedError:
            return False
        return True

    ends = {name: comes_to_an_end(passes) for name, passes in pipelines.items()}

    def hint(name: str) -> str:
        if ends[name]:
            return "Write down the module after one round. Does any of the patterns match that?"
        return "Write down each rewrite. A new instruction is a change, even if it looks the same."

    judge_each(answer, ends, hint)
    return "The endless ones were stopped for you, with an error that names the pass."
