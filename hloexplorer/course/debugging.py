"""Lesson 8: debugging a numerical difference."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hloexplorer.compiler.compiling import xla_trace
from hloexplorer.course.exercise import (
    FUNCTION,
    TEXT,
    WrongAnswerError,
    exercise,
    list_of,
    listed,
    one_of,
)
from hloexplorer.course.facts import require_same_values, result_of, traced_like
from hloexplorer.debugging.blaming.blame import blame
from hloexplorer.debugging.blaming.finding import Blame
from hloexplorer.ir.module import Module
from hloexplorer.rewrite.trace import Trace
from hloexplorer.run.evaluation import evaluate, number_text, summary_text

_NOT_IN_THIS_XLA = "The XLA that you have does not change this result, so there is nothing to find."


def _opcode_of(module: Module, name: str | None) -> str:
    return next(each.opcode for each in module.all_instructions() if each.name == name)


@exercise(list_of(str, "a pass's name and an opcode, each in quotes"))
def suspects(answer: Sequence[str], trace: Trace) -> str:
    finding = blame(trace, backend="cpu")
    if finding is None or finding.step is None:
        return _NOT_IN_THIS_XLA
    passes = [step.pass_name for step in trace.steps]
    if not set(answer[:1]) & set(passes):
        raise WrongAnswerError(f"Choose the pass among {listed(dict.fromkeys(passes))}.")
    if answer[0] != passes[finding.step - 1]:
        raise WrongAnswerError(
            f"Not `{answer[0]}`. Which pass rewrites arithmetic? You met it in lesson 2."
        )
    if list(answer[1:]) != [_opcode_of(trace.module_at(finding.step - 1), finding.instruction)]:
        raise WrongAnswerError(
            "The pass is right. `floor` is where the difference becomes large, but it is exact. "
            "For which instruction does that pass have a rule?"
        )
    before, after = number_text(finding.before), number_text(finding.after)
    return f"`{finding.instruction}` gave {before}, and its replacement gives {after}."


@exercise(FUNCTION)
def mended_bucket(answer: Callable[..., Any], width: int) -> str:
    positions = np.arange(10_000, dtype=np.float32)
    got = result_of(xla_trace(answer, positions, target="cpu").after, positions)
    wanted = np.arange(positions.size) // width
    if got.shape != wanted.shape:
        raise WrongAnswerError("Give one bucket for each position.")
    if (wrong := np.flatnonzero(got != wanted)).size:
        first = wrong[0]
        hint = (
            "It still falls off the cliff. Can you do without a rounded quotient, or keep it away "
            "from whole numbers?"
            if first % width == 0
            else f"Bucket 0 is the positions from 0 to {width - 1}, so round down."
        )
        raise WrongAnswerError(
            f"Compiled, it puts {first} in bucket {got[first]:g}, not {wanted[first]}, and "
            f"{wrong.size:,} positions are wrong in all. {hint}"
        )
    return f"After all of XLA's passes, the {positions.size:,} positions are in the right buckets."


@exercise(one_of("before", "after"))
def nearer_side(answer: str, finding: Blame | None) -> str:
    if finding is None or finding.nearer is None:
        return _NOT_IN_THIS_XLA
    if answer != finding.nearer:
        raise WrongAnswerError(
            "Being what you wrote is not the same as being accurate. What is `(x + 256) - 256` in "
            "exact arithmetic, and which line above shows that?"
        )
    before, after, exact = map(number_text, (finding.before, finding.after, finding.float64))
    return f"Before `{finding.rule_name}` the sum is {before}; after, {after}; in float64, {exact}."


@exercise(TEXT)
def first_nan(answer: str, module: Module) -> str:
    run = evaluate(module, backend="cpu")
    if answer == _opcode_of(module, run.first_nan):
        return f"It is `{run.first_nan}`, which multiplies zero by an infinity."
    candidates = [
        each for each in module.all_with_opcode(answer) if each.name in module.entry.instructions
    ]
    if not candidates:
        raise WrongAnswerError("Choose one of the candidates, spelt as HLO spells it.")
    summary = run.summary(candidates[-1].name)
    hint = (
        "But it was handed a NaN: look earlier."
        if summary.nan_count
        else "No NaN yet, and an infinity is not one: look later."
    )
    raise WrongAnswerError(f"The last `{answer}` gives `{summary_text(summary)}`. {hint}")


@exercise(FUNCTION)
def mended_entropy(answer: Callable[..., Any], original: Module) -> str:
    module = traced_like(answer, original)
    require_same_values(module, original, "On ordinary logits, keep to `-sum(p * log(p))`.")
    logits = np.asarray(original.example_inputs[0], np.float64)
    p = np.exp(logits) / np.exp(logits).sum()
    got, wanted = float(result_of(module, logits)), -np.sum(p * np.log(p))
    if not np.isclose(got, wanted, rtol=1e-4):
        raise WrongAnswerError(
            f"On the confident logits it gives {got:.5g}, not {wanted:.5g}. Deal with the zero "
            "before it meets the infinity. Can you get `log(p)` without computing `p` first?"
        )
    return f"It gives {got:.5g}, as float64 does."
