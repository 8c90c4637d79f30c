"""A start module and the steps that were applied to it."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

from hloexplorer.errors import HloError
from hloexplorer.ir.garbage import rare_collections
from hloexplorer.ir.module import Module
from hloexplorer.rewrite.changes import Change
from hloexplorer.rewrite.graph import Graph
from hloexplorer.rewrite.pipeline import Pipeline
from hloexplorer.rewrite.rule import Rule

_one_replay_at_a_time = threading.Lock()  # A widget steps while its background work does too.


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Step:
    """One rewrite: the rule, what it matched and what it changed."""

    pass_name: str
    pass_index: int
    """The pass's place in the pipeline, which may mention it more than once."""
    rule: Rule
    computation: str
    root: str
    """The instruction that the rule was tried on."""
    roles: Mapping[str, str]
    """What each matched instruction is to the rule, by the instruction's name."""
    changes: Sequence[Change]
    replacement: tuple[str, str] | None
    """The instruction that was replaced, and the one that took over its users."""
    facts: Mapping[str, str]
    region: str
    origins: Mapping[str, str]
    """For a new instruction that is a copy, the original's name."""
    is_picked: bool = False
    """Whether a user chose it, out of the passes' own order."""

    @property
    def rule_name(self) -> str:
        return self.rule.name

    def __str__(self) -> str:
        if not self.root:  # One of the real compiler's, whose formula is its pipeline.
            return f"{self.rule.formula}: {self.pass_name}".removeprefix(": ")
        where = f"{self.computation}/{self.root}"
        return f"{self.pass_name}: {self.rule_name} [{self.rule.formula}] at {where}"

    def __repr__(self) -> str:
        return f"<Step {self}>"


class Replay:
    """A graph that can be moved to any step of a trace, at the cost of the steps in between."""

    def __init__(self, start: Module, steps: Sequence[Step]) -> None:
        self._graph = Graph(start)
        self._steps = steps
        self._applied = 0

    @rare_collections()
    def seek(self, step_count: int) -> Graph:
        for step in self._steps[self._applied : step_count]:
            for change in step.changes:
                self._graph.apply(change)
        for step in reversed(self._steps[step_count : self._applied]):
            for change in reversed(step.changes):
                self._graph.apply(change, undo=True)
        self._applied = step_count
        return self._graph


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    before: Module
    after: Module
    steps: tuple[Step, ...]
    pipeline: Pipeline

    @property
    def changed(self) -> bool:
        return bool(self.steps)

    def replay(self) -> Replay:
        return Replay(self.before, self.steps)

    @cached_property
    def _replay(self) -> Replay:
        return self.replay()

    def check_step(self, step_count: object) -> None:
        if not (isinstance(step_count, Integral) and 0 <= int(step_count) <= len(self.steps)):
            raise HloError(f"There is no step {step_count!r}: the trace has {len(self.steps)}.")

    def module_at(self, step_count: int) -> Module:
        """The module after so many steps: `before` at 0, and `after` at `len(steps)`."""
        self.check_step(step_count)
        if step_count in (0, len(self.steps)):
            return self.after if step_count else self.before
        with _one_replay_at_a_time:
            return self._replay.seek(step_count).freeze()

    def __repr__(self) -> str:
        return f"<Trace of {self.before.name}: {len(self.steps):,} steps>"


class StoppedError(HloError):
    """A pass could not go on. `trace` holds the steps before that."""

    def __init__(self, reason: str, trace: Trace) -> None:
        super().__init__(reason)
        self.trace = trace
