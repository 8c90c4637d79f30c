"""Runs passes over a graph and records each rewrite as a step."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from hloexplorer.errors import HloError
from hloexplorer.ir.module import Module
from hloexplorer.progress import Progress
from hloexplorer.rewrite.checks import Check, RefusedError
from hloexplorer.rewrite.editor import Editor
from hloexplorer.rewrite.graph import Graph, LiveComputation, Node, by_position
from hloexplorer.rewrite.pipeline import Pass, Pipeline
from hloexplorer.rewrite.rule import Rule
from hloexplorer.rewrite.site import Site
from hloexplorer.rewrite.trace import Step, Trace

MAX_ROUNDS = 200
_PATTERN_DEPTH = 3


class Attempt(NamedTuple):
    """How one rule fared on one instruction: its checks in order, up to the first that failed."""

    rule: Rule
    checks: tuple[Check, ...]

    @property
    def applies(self) -> bool:
        return all(check.passed for check in self.checks)


class Driver:
    """One pass of a pipeline, at work on a graph."""

    def __init__(
        self,
        a_pass: Pass,
        index: int,
        options: Mapping[str, Any],
        editor: Editor,
        steps: list[Step],
    ) -> None:
        self._pass = a_pass
        self._index = index
        self._editor = editor
        self._steps = steps
        self._candidates: dict[tuple[str, ...], list[Rule]] = {}
        self._versions_seen: dict[LiveComputation, int] = {}
        self._swept_at: dict[LiveComputation, int] = {}
        self.options = options
        self.graph = editor.graph

    def run(self) -> None:
        if self._pass.run:
            self._pass.run(self)
        else:
            self.sweep()

    def sweep(self) -> None:
        """Visits each instruction once, operands first, and applies the first rule that fits."""
        for computation in self.computations():
            # Looking is cheaper than walking in order, and a small pass seldom finds anything.
            nodes = computation.nodes.values()
            if any(rule.pattern.fits(node) for node in nodes for rule in self._rules_for(node)):
                self._sweep(computation)

    def computations(self, *, fusions: bool = False) -> list[LiveComputation]:
        """Those of the chosen execution threads, callees first. One that has not changed since
        this pass last ran is left out, unless something that it calls has."""
        live = self.graph.computations.values()
        stale = {each for each in live if self._versions_seen.get(each) != each.version}
        self._versions_seen = {each: each.version for each in live}
        stale |= {caller.computation for each in stale for caller in self.graph.callers[each.name]}
        return [
            computation
            for computation in self.graph.callees_first(stale)
            if (fusions or not computation.is_called_by("fusion"))
            and self.is_on_chosen_thread(computation)
        ]

    def is_on_chosen_thread(self, computation: LiveComputation) -> bool:
        chosen = self.options["execution_threads"]
        threads = [chosen] if isinstance(chosen, str) else chosen
        return not chosen or computation.execution_thread in threads

    def try_rule(self, rule: Rule, node: Node, **parts: Node) -> bool:
        """`parts` are what the pass has found already, which the rule gets as if it had matched."""
        if node.is_removed:
            return False
        site = Site(node, self._editor, self.options)
        try:
            self._apply(rule, site, parts)
        except RefusedError:
            self._editor.roll_back()
            return False
        step = Step(
            pass_name=self._pass.name,
            pass_index=self._index,
            rule=rule,
            computation=node.computation.name,
            root=node.name,
            roles=site.roles,
            changes=self._editor.commit(),
            replacement=site.replacement,
            facts=site.facts,
            region=site.region,
        )
        self._steps.append(step)
        return True

    def attempt(self, rule: Rule, node: Node) -> Attempt:
        """Runs the rule as `try_rule` would, and undoes whatever it did."""
        site = Site(node, self._editor, self.options)
        failed = []
        try:
            self._apply(rule, site, {})
        except RefusedError as refusal:
            failed.append(refusal.check)
        self._editor.roll_back()
        return Attempt(rule, (*(Check(condition, True) for condition in site.passed), *failed))

    def _apply(self, rule: Rule, site: Site, parts: Mapping[str, Node]) -> None:
        try:
            rule.apply(site, parts)
        except RefusedError:
            raise
        except Exception as error:
            raise HloError(
                f"The rule {rule.name} of {self._pass.name} failed on '{site.root.name}': {error}"
            ) from error

    def _sweep(self, computation: LiveComputation) -> None:
        """On a later round, only what lies just below a change is worth trying again. A few rules
        look further, so the rest is tried too before the computation counts as settled."""
        swept_at, started_at = self._swept_at.get(computation, -1), computation.version
        self._swept_at[computation] = started_at
        reach: dict[Node, int] = {}
        passed_over = []
        for node in _visit_order(computation):
            if node.changed_at > swept_at:
                reach[node] = _PATTERN_DEPTH
            elif depth := max([reach.get(operand, 0) for operand in node.operands], default=0):
                reach[node] = depth - 1
            if node in reach:
                self._apply_first_rule(node)
            else:
                passed_over.append(node)
        if computation.version == started_at:
            for node in passed_over:
                self._apply_first_rule(node)

    def _rules_for(self, node: Node) -> list[Rule]:
        """Those that its opcode, its operands' opcodes and the options do not rule out."""
        opcodes = (node.opcode, *[operand.opcode for operand in node.operands[:3]])
        if opcodes not in self._candidates:
            self._candidates[opcodes] = [
                rule
                for rule in self._pass.rules
                if rule.pattern.could_match(opcodes[0], opcodes[1:])
                and all(self.options[name] == wanted for name, wanted in rule.when.items())
            ]
        return self._candidates[opcodes]

    def _apply_first_rule(self, node: Node) -> None:
        for rule in self._rules_for(node):
            if rule.pattern.fits(node) and self.try_rule(rule, node):
                while rule.repeats and self.try_rule(rule, node):
                    pass
                return


def _visit_order(computation: LiveComputation) -> Iterator[Node]:
    """Operands before users, and dead code first, while the graph changes underneath.

    As in XLA, an instruction's operands are read when the walk first reaches it. So a new
    instruction is visited in the same sweep only if it feeds one that is still to be reached.
    """
    ends = (node for node in computation.nodes.values() if node.is_unused)
    stack = [computation.root, *sorted(ends, key=by_position, reverse=True)]
    finished: dict[Node, bool] = {}
    while stack:
        node = stack[-1]
        state = finished.get(node)
        if state is None:
            finished[node] = False
            stack += node.control_predecessors[::-1]
            stack += node.operands[::-1]
            continue
        stack.pop()
        if not state:
            finished[node] = True
            yield node


def run_pipeline(module: Module, pipeline: Pipeline, progress: Progress) -> Trace:
    if not pipeline.passes:
        return Trace(module, module, (), pipeline)
    editor = Editor(Graph(module))
    steps: list[Step] = []
    first = 0
    for stage in pipeline.stages:
        drivers = [
            Driver(each, index, pipeline.options_for(each), editor, steps)
            for index, each in enumerate(stage.passes, first)
        ]
        for _ in range(MAX_ROUNDS):
            steps_before_round = len(steps)
            for each, driver in zip(stage.passes, drivers, strict=True):
                progress.report(f"{each.name}: {len(steps):,} steps", first / len(pipeline.passes))
                driver.run()
            if not stage.fixed_point or len(steps) == steps_before_round:
                break
        else:
            raise HloError(f"The passes have not settled in {MAX_ROUNDS} rounds. Last: {steps[-1]}")
        first += len(stage.passes)
    return Trace(module, editor.graph.freeze() if steps else module, tuple(steps), pipeline)


def explain(node: Node, a_pass: Pass, options: Mapping[str, Any]) -> list[Attempt]:
    """What each of the pass's rules for this opcode makes of the instruction."""
    driver = Driver(a_pass, 0, options, Editor(node.computation.graph), [])
    computation, name = node.computation, node.name
    rules = (rule for rule in a_pass.rules if rule.pattern.admits(node.opcode))
    # Undoing a rule that applied brings the instruction back as a new node.
    return [driver.attempt(rule, computation.nodes[name]) for rule in rules]
