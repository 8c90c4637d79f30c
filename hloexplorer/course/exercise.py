"""Judging an answer, and showing the reader what came of it."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, NamedTuple

from hloexplorer.errors import HloError, suggestion

Judge = Callable[..., str]
"""Takes the answer and what the lesson asked about. Says why it is right, or raises."""

_HEADINGS = {
    "right": ("✓ Right.", "#2e9e5b"),
    "wrong": ("✗ Not yet.", "#e07b1a"),
    "unanswered": ("No answer yet.", "#8a8f98"),
}


class WrongAnswerError(HloError):
    """Its message is for the reader, with code between backticks."""


class Form(NamedTuple):
    """What an answer must look like before it is worth judging."""

    fits: Callable[[Any], bool]
    description: str


def list_of(kind: type, description: str) -> Form:
    def fits(answer: Any) -> bool:
        return isinstance(answer, list | tuple) and all(isinstance(each, kind) for each in answer)

    return Form(fits, description)


def one_of(*choices: str) -> Form:
    listed = ", ".join(f'`"{each}"`' for each in choices)
    return Form(lambda answer: isinstance(answer, str) and answer in choices, f"one of {listed}")


NUMBER = Form(lambda answer: isinstance(answer, Real), "a number")
TEXT = Form(lambda answer: isinstance(answer, str), "text, in quotes")
FUNCTION = Form(callable, "a function")
YES_OR_NO = Form(lambda answer: isinstance(answer, bool), "`True` or `False`")

EXERCISES: dict[str, tuple[Form, Judge]] = {}


def exercise(form: Form) -> Callable[[Judge], Judge]:
    def register(judge: Judge) -> Judge:
        EXERCISES[judge.__name__] = form, judge
        return judge

    return register


@dataclass(frozen=True, repr=False)
class Feedback:
    outcome: Literal["right", "wrong", "unanswered"]
    message: str

    def __repr__(self) -> str:
        return f"{_HEADINGS[self.outcome][0]} {self.message}"

    def _repr_html_(self) -> str:
        heading, colour = _HEADINGS[self.outcome]
        prose, _, listing = html.escape(self.message).partition("\n")
        prose = re.sub("`([^`]+)`", r"<code>\1</code>", prose)
        style = f"border-left: 4px solid {colour}; background: {colour}1f; padding: 8px 12px"
        return (
            f'<div class="hx-feedback tex2jax_ignore" style="{style}"><b>{heading}</b> {prose}'
            + (f'<pre style="background: none; margin: 6px 0">{listing}</pre>' if listing else "")
            + "</div>"
        )


def check(name: str, answer: Any, *given: Any) -> Feedback:
    """Says whether the answer to the named exercise is right, and why. `...` is no answer yet."""
    if name not in EXERCISES:
        raise HloError(f"There is no exercise '{name}'.{suggestion(name, EXERCISES)}")
    form, judge = EXERCISES[name]
    if _has_gap(answer):
        return Feedback("unanswered", "Put your answer in place of `...`, and run the cell again.")
    if not form.fits(answer):
        return Feedback("wrong", f"The answer should be {form.description}.")
    try:
        return Feedback("right", judge(answer, *given))
    except HloError as error:
        return Feedback("wrong", str(error))


def _has_gap(answer: Any) -> bool:
    if isinstance(answer, dict):
        return _has_gap(list(answer.values()))
    if isinstance(answer, list | tuple):
        return any(map(_has_gap, answer))
    # A function for the reader to finish starts as `return ...`.
    constants = getattr(getattr(answer, "__code__", None), "co_consts", ())
    return answer is ... or (... in constants and not answer.__code__.co_names)
