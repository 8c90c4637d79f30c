"""A trace made of whole modules, such as a compiler's dumps, each read only when it is needed."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import groupby
from typing import Any, NamedTuple

from hloexplorer.errors import HloError, suggestion
from hloexplorer.ir.module import Module
from hloexplorer.rewrite.changes import Change, PutModule
from hloexplorer.rewrite.graph import Graph
from hloexplorer.rewrite.patterns import ANY
from hloexplorer.rewrite.pipeline import Pass, Pipeline, Stage
from hloexplorer.rewrite.rule import Rule
from hloexplorer.rewrite.trace import Replay, Step, Trace

_MODULES_KEPT = 4


class Snapshot(NamedTuple):
    read: Callable[[], Module]
    pass_name: str = ""
    """What made it of the one before."""
    pipeline: str = ""
    explanation: str = ""


class SnapshotTrace(Trace):
    def __init__(self, snapshots: Sequence[Snapshot]) -> None:
        self._read = lru_cache(_MODULES_KEPT)(lambda number: snapshots[number].read())
        passes = [_whole_module_pass(each) for each in snapshots[1:]]
        steps = tuple(
            Step(each.name, n, each.rules[0], "", "", {}, _Swap(self._read, n), None, {}, "", {})
            for n, each in enumerate(passes)
        )
        runs = groupby(zip(snapshots[1:], passes, strict=True), lambda pair: pair[0].pipeline)
        stages = (Stage(tuple(each for _, each in run), title=title) for title, run in runs)
        vars(self).update(steps=steps, pipeline=Pipeline(tuple(stages)))

    def __getattr__(self, name: str) -> Any:
        """A Trace holds its two ends. This one reads them."""
        if name not in ("before", "after"):
            raise AttributeError(name)
        return vars(self).setdefault(name, self._read(0 if name == "before" else len(self.steps)))

    def module_at(self, step_count: int) -> Module:
        self.check_step(step_count)
        return self._read(int(step_count))

    def replay(self) -> Replay:
        return _Jumps(self.module_at)

    def step_of(self, pass_name: str) -> int:
        """The first step, counted from 1, that this pass made."""
        names = [step.pass_name for step in self.steps]
        if pass_name not in names:
            hint = suggestion(str(pass_name), names)
            raise HloError(f"No pass named {pass_name!r} changed this module.{hint}")
        return names.index(pass_name) + 1


def trace_between(before: Module, after: Module) -> SnapshotTrace:
    explanation = "The two are matched by structure, whatever their names and their order."
    return SnapshotTrace(
        [Snapshot(lambda: before), Snapshot(lambda: after, "diff", "", explanation)]
    )


class _Swap(Sequence[Change]):
    """A step's one change, which holds no module until it is looked at."""

    def __init__(self, read: Callable[[int], Module], number: int) -> None:
        self._sides = partial(read, number), partial(read, number + 1)

    def __len__(self) -> int:
        return 1

    def __getitem__(self, index: Any) -> Any:
        return (PutModule(self._sides[0](), self._sides[1]()),)[index]


class _Jumps(Replay):
    def __init__(self, module_at: Callable[[int], Module]) -> None:
        self._graph_at = lru_cache(2)(lambda number: Graph(module_at(number)))

    def seek(self, step_count: int) -> Graph:
        return self._graph_at(step_count)


def _whole_module_pass(snapshot: Snapshot) -> Pass:
    def recorded() -> None:
        raise HloError("it was recorded elsewhere, and cannot be run again")

    recorded.__name__, recorded.__doc__ = snapshot.pass_name, snapshot.explanation
    rule = Rule(snapshot.pipeline, ANY, recorded, False, "", {}, False)
    return Pass(snapshot.pass_name, snapshot.explanation, (rule,), is_opaque=True)
