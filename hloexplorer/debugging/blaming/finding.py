"""What a search for the step to blame found, and how it reads."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hloexplorer.debugging.blaming.elements import Index
from hloexplorer.ir.dtypes import Array
from hloexplorer.ir.module import Key
from hloexplorer.rewrite.trace import Trace
from hloexplorer.run.evaluation import number_text
from hloexplorer.units import aligned


class Shown(NamedTuple):
    """One element of an instruction's value, or its range where no one element matters."""

    text: str
    element: Index | None
    is_input: bool


@dataclass(frozen=True, repr=False, eq=False)
class Blame:
    """The step that first changes the results, with inputs that show it and the values there."""

    trace: Trace
    step: int | None
    """Counted from 1. None if no step is to blame, and the notes say what is."""
    inputs: list[Array]
    """The counterexample, as `compare` and `evaluate` take it."""
    notes: tuple[str, ...]
    output: int | None = None
    """The first that differs."""
    places: tuple[Key, Key] | None = None
    """The first instruction that differs, before and after."""
    index: Index = ()
    before: Any = None
    after: Any = None
    float64: Any = None
    """That element on each side, and in a run of `before` with every float in 64 bits."""
    values: tuple[Mapping[Key, Shown], Mapping[Key, Shown]] = field(default=({}, {}))
    """What leads to it, on each side."""

    @property
    def rule_name(self) -> str | None:
        return self.trace.steps[self.step - 1].rule_name if self.step else None

    @property
    def instruction(self) -> str | None:
        return self.places[0][1] if self.places else None

    @property
    def nearer(self) -> str | None:
        """ "before" or "after": the side nearer to float64. None if neither is."""
        if self.float64 is None:
            return None
        before, after = (_distance(each, self.float64) for each in (self.before, self.after))
        return None if before == after else "before" if before < after else "after"

    @property
    def headline(self) -> str:
        if not self.step:
            return "No step that ran changes the results."
        step = self.trace.steps[self.step - 1]
        is_pass = step.pass_name == step.rule_name
        what = f"the pass {step.pass_name}" if is_pass else f"{step.rule_name} [{step.formula}]"
        which = f"Step {self.step:,} of {len(self.trace.steps):,}"
        return f"{which}, {what}, changes output #{self.output}."

    def rows(self) -> Iterator[tuple[str, str]]:
        if not self.places:
            return
        inputs = {
            key[1]: each for side in self.values for key, each in side.items() if each.is_input
        }
        yield from (
            (f"input {name}{index_text(each.element)}", each.text) for name, each in inputs.items()
        )
        (_, old), (_, new), where = *self.places, index_text(self.index)
        yield (
            f"before: {old}{where}",
            number_text(self.before) + " (nearer)" * (self.nearer == "before"),
        )
        yield (
            f"after: {new}{where}",
            number_text(self.after) + " (nearer)" * (self.nearer == "after"),
        )
        if self.float64 is not None:
            yield "in float64", number_text(self.float64)

    def __repr__(self) -> str:
        rows = (f"  {line}" for line in aligned(list(self.rows())))
        return "\n".join([self.headline, *rows, *self.notes])


def index_text(index: Index | None) -> str:
    return f"[{','.join(map(str, index))}]" if index else ""


def _distance(value: Any, truth: Any) -> tuple[float, bool]:
    """Between equal numbers, the sign of a zero decides."""
    x, y = (complex(np.asarray(each).astype(np.complex128)) for each in (value, truth))
    gap = 0.0 if x == y or (x != x and y != y) else abs(x - y)
    is_zero_of_other_sign = not (x or y) and bool(np.signbit(x.real) != np.signbit(y.real))
    return gap if gap == gap else np.inf, is_zero_of_other_sign
