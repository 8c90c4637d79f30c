"""Passes, their options, and the order in which they run."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple, Protocol

import numpy as np

from hloexplorer.errors import HloError, suggestion
from hloexplorer.rewrite.checks import Checklist
from hloexplorer.rewrite.graph import Graph, LiveComputation, Node
from hloexplorer.rewrite.rule import Rule


class Option(NamedTuple):
    """A setting of a pass, which users give as a keyword."""

    name: str
    default: Any
    help: str
    choices: tuple[str, ...] = ()
    """The usual values, for a menu."""

    def text_of(self, value: Any) -> str:
        if isinstance(value, list | tuple | set | frozenset):
            return ",".join(value)
        return "" if value is None else str(value)

    def value_of(self, text: str) -> Any:
        """What a user means by this text, typed in a box or on the command line."""
        text = text.strip()
        if isinstance(self.default, tuple):
            return tuple(text.replace(",", " ").split())
        if isinstance(self.default, bool):
            return {"true": True, "false": False}.get(text.lower(), text)
        if isinstance(self.default, int | float):
            with suppress(ValueError):
                if not math.isnan(number := float(text)):
                    return (
                        int(number)
                        if isinstance(self.default, int) and number.is_integer()
                        else number
                    )
        return text or self.default


EXECUTION_THREADS = Option(
    "execution_threads", (), "Leave the computations of other threads alone. Empty means all."
)
DISABLED_RULES = Option("disabled_rules", (), "The names of rules to switch off.")


def listed_names(value: Any) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())


class PassRun(Protocol):
    """What a pass's `run` function may ask of the driver."""

    a_pass: Pass
    graph: Graph
    options: Mapping[str, Any]

    def sweep(self) -> None: ...
    def computations(self) -> list[LiveComputation]: ...
    def changed_in(self, computation: LiveComputation) -> Collection[Node] | None: ...
    def looks_at(self, computation: LiveComputation) -> bool: ...
    def try_rule(self, rule: Rule, node: Node, **parts: Node) -> bool: ...


@dataclass(frozen=True, eq=False)
class Pass:
    """A named set of rules, with its options and the order in which it tries them."""

    name: str
    summary: str
    rules: tuple[Rule, ...]
    options: tuple[Option, ...] = ()
    run: Callable[[PassRun], None] | None = None
    """Chooses where to try the rules. Without it, the pass is one post-order sweep."""
    xla_class: str = ""
    xla_names: tuple[str, ...] = ()
    """XLA's own copies of this pass, which a comparison switches off."""
    skipped_callers: tuple[str, ...] = ("fusion",)
    """It stays out of the computations that these ops call."""
    vet: Callable[[Checklist], None] | None = None
    """Asks, of one instruction, whatever `run` asks before it tries a rule there."""
    heeds_threads: bool = True
    is_opaque: bool = False
    """Whether it takes the whole module and gives another, in one step."""

    @staticmethod
    def of_rule(rule: Rule) -> Pass:
        return Pass(rule.name, rule.explanation or rule.formula, (rule,))

    @property
    def all_options(self) -> tuple[Option, ...]:
        return (*self.options, EXECUTION_THREADS, DISABLED_RULES)


class Stage(NamedTuple):
    """Passes that run one after another, once or until nothing changes."""

    passes: tuple[Pass, ...]
    fixed_point: bool = False
    """Whether the passes repeat until none of them changes anything."""


@dataclass(frozen=True)
class Pipeline:
    """The passes that a module goes through, in stages, and the options chosen for them."""

    stages: tuple[Stage, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        known = self.known_options
        for name, value in self.options.items():
            if name not in known:
                listed = ", ".join(dict.fromkeys(each.name for each in self.passes)) or "none"
                raise HloError(
                    f"No listed pass has the option '{name}'.{suggestion(name, known)} "
                    f"The passes are: {listed}."
                )
            if isinstance(known[name].default, bool) and value not in (True, False):
                raise HloError(f"The option '{name}' is True or False, not {value!r}.")
            if isinstance(known[name].default, int | float) and not isinstance(
                value, Real | np.bool
            ):
                raise HloError(f"The option '{name}' is a number, not {value!r}.")
            if callable(known[name].default) and not callable(value):
                raise HloError(f"The option '{name}' is a function, not {value!r}.")
            if isinstance(known[name].default, tuple) and not isinstance(value, Collection | None):
                raise HloError(f"The option '{name}' is a list of names, not {value!r}.")
        for name in self.disabled_rules:
            if name not in self.rule_names:
                hint = suggestion(str(name), self.rule_names)
                raise HloError(f"No listed pass has the rule {name!r}.{hint}")

    @property
    def rule_names(self) -> set[str]:
        return {rule.name for each in self.passes for rule in each.rules}

    @property
    def disabled_rules(self) -> tuple[str, ...]:
        return listed_names(self.options.get(DISABLED_RULES.name))

    @property
    def passes(self) -> list[Pass]:
        return [each for stage in self.stages for each in stage.passes]

    @property
    def known_options(self) -> dict[str, Option]:
        """Where passes share an option, its choices are those that they all take."""
        known: dict[str, Option] = {}
        for option in (option for each in self.passes for option in each.all_options):
            so_far = known.get(option.name, option).choices
            known[option.name] = option._replace(
                choices=tuple(n for n in option.choices if n in so_far)
            )
        return known

    def options_for(self, a_pass: Pass) -> dict[str, Any]:
        return {o.name: self.options.get(o.name, o.default) for o in a_pass.all_options}
