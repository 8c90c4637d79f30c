"""Runs passes over a graph and records each rewrite as a step."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from hloexplorer.errors import HloError
from hloexplorer.ir.module import Module
from hloexplorer.progress import Progress
from hloexplorer.rewrite.checks import Check, RefusedError
from hloexplorer.rewrite.editor import Editor
from hloexplorer.rewrite.graph import Graph, LiveComputation, Node, by_position
from hloexplorer.rewrite.pipeline import DISABLED_RULES, Pass, Pipeline, listed_names
from hloexplorer.rewrite.rule import Rule
from hloexplorer.rewrite.site import Site
from hloexplorer.rewrite.trace import Step, StoppedError, Trace

MAX_ROUNDS = 200
_PATTERN_DEPTH = 3
# A user's rule that feeds itself can grow a module without end, even within one round.
_USERS_STEPS, _USERS_STEPS_PER_INSTRUCTION = 2000, 10


class RuleFailedError(HloError):
    """A rule raised, built something ill-formed, or does not settle."""


class Attempt(NamedTuple):
    """How one rule fared on one instruction: its checks in order, up to the first that failed."""

    rule: Rule
    checks: tuple[Check, ...]
    closeness: int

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
        self.a_pass = a_pass
        self._index = index
        self._editor = editor
        self._steps = steps
        self._candidates: dict[tuple[str, ...], list[Rule]] = {}
        self._versions_seen: dict[LiveComputation, int] = {}
        self._swept_at: dict[LiveComputation, int] = {}
        self._disabled = frozenset(listed_names(options[DISABLED_RULES.name]))
        size = editor.graph.origin.instruction_count
        self._users_steps_left = _USERS_STEPS + _USERS_STEPS_PER_INSTRUCTION * size
        self.options = options
        self.graph = editor.graph

    def run(self) -> None:
        if self.a_pass.run:
            self.a_pass.run(self)
        else:
            self.sweep()

    def sweep(self) -> None:
        """Visits each instruction once, operands first, and applies the first rule that fits."""
        for computation in self.computations():
            # Looking is cheaper than walking in order, and a small pass seldom finds anything.
            nodes = computation.nodes.values()
            if any(rule.pattern.fits(node) for node in nodes for rule in self.rules_for(node)):
                self._sweep(computation)

    def computations(self) -> list[LiveComputation]:
        """Those that the pass looks at, callees first. One that has not changed since
        this pass last ran is left out, unless something that it calls has."""
        live = self.graph.computations.values()
        stale = {each for each in live if self._versions_seen.get(each) != each.version}
        self._versions_seen = {each: each.version for each in live}
        stale |= {caller.computation for each in stale for caller in self.graph.callers[each.name]}
        return list(filter(self.looks_at, self.graph.callees_first(stale)))

    def looks_at(self, computation: LiveComputation) -> bool:
        return not self._reason_to_skip(computation)

    def _reason_to_skip(self, computation: LiveComputation) -> str:
        for opcode in self.a_pass.skipped_callers:
            if computation.is_called_by(opcode):
                return f"{computation.name} is inside a {opcode}"
        if not self._is_on_chosen_thread(computation):
            return f"{computation.name} is on the thread {computation.execution_thread}"
        return ""

    def _is_on_chosen_thread(self, computation: LiveComputation) -> bool:
        threads = listed_names(self.options["execution_threads"])
        return (
            not (threads and self.a_pass.heeds_threads) or computation.execution_thread in threads
        )

    def try_rule(self, rule: Rule, node: Node, **parts: Node) -> bool:
        """`parts` are what the pass has found already, which the rule gets as if it had matched."""
        if node.is_removed or rule.name in self._disabled:
            return False
        site = Site(node, self._editor, self.options)
        try:
            self._apply(rule, site, parts)
        except RefusedError:
            self._editor.roll_back()
            return False
        step = Step(
            pass_name=self.a_pass.name,
            pass_index=self._index,
            rule=rule,
            computation=node.computation.name,
            root=node.name,
            roles=site.roles,
            changes=self._editor.commit(),
            replacement=site.replacement,
            facts=site.facts,
            region=site.region,
            origins=site.origins,
        )
        self._steps.append(step)
        self._users_steps_left -= rule.is_users
        if self._users_steps_left < 0:
            raise RuleFailedError(
                f"The rule {rule.name} has not settled in {len(self._steps):,} steps."
            )
        return True

    def attempt(self, rule: Rule, node: Node) -> Attempt:
        """Runs the rule as the pass would, and undoes whatever it did."""
        site = Site(node, self._editor, self.options)
        failed = []
        try:
            if reason := self._reason_to_skip(node.computation):
                raise site.refusal("the pass looks at its computation", found=reason)
            if self.a_pass.vet:
                self.a_pass.vet(site)
            self._apply(rule, site, {})
            if rule.name in self._disabled:
                raise site.refusal("the rule is switched on", found="it is in disabled_rules")
        except RefusedError as refusal:
            failed.append(refusal.check)
        self._editor.roll_back()
        checks = (*(Check(condition, True) for condition in site.passed), *failed)
        return Attempt(rule, checks, site.closeness + len(site.passed))

    def _apply(self, rule: Rule, site: Site, parts: Mapping[str, Node]) -> None:
        try:
            rule.apply(site, parts)
        except RefusedError:
            raise
        except Exception as error:
            self._editor.roll_back()
            raise RuleFailedError(self._failure(rule, site.root, error)) from error

    def _failure(self, rule: Rule, node: Node, error: Exception) -> str:
        cause = str(error) if isinstance(error, HloError) else f"{type(error).__name__}: {error}"
        if self.a_pass.is_opaque:
            return f"The pass {self.a_pass.name} failed: {cause}"
        of_pass = f" of {self.a_pass.name}" if self.a_pass.name != rule.name else ""
        return f"The rule {rule.name}{of_pass} failed on '{node.name}': {cause}"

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

    def rules_for(self, node: Node) -> list[Rule]:
        """Those that its opcode, its operands' opcodes and the options do not rule out."""
        opcodes = (node.opcode, *[operand.opcode for operand in node.operands[:3]])
        if opcodes not in self._candidates:
            self._candidates[opcodes] = [
                rule
                for rule in self.a_pass.rules
                if rule.pattern.could_match(opcodes[0], opcodes[1:])
                and all(self.options[name] == wanted for name, wanted in rule.when.items())
            ]
        return self._candidates[opcodes]

    def _apply_first_rule(self, node: Node) -> None:
        for rule in self.rules_for(node):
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


def run_pipeline(
    module: Module, pipeline: Pipeline, progress: Progress, done: Sequence[Step] = ()
) -> Trace:
    """With steps that are `done`, it goes on from the pass that the pipeline had reached."""
    if not pipeline.passes:
        return Trace(module, module, (), pipeline)
    editor, steps = editor_after(module, done), list(done)

    def trace() -> Trace:
        return Trace(module, editor.graph.freeze() if steps else module, tuple(steps), pipeline)

    try:
        _run_stages(pipeline, editor, steps, progress)
    except RuleFailedError as error:
        raise StoppedError(str(error), trace()) from error.__cause__
    return trace()


def editor_after(module: Module, steps: Sequence[Step]) -> Editor:
    editor = Editor(Graph(module))
    editor.redo(change for step in steps for change in step.changes)
    return editor


def _run_stages(pipeline: Pipeline, editor: Editor, steps: list[Step], progress: Progress) -> None:
    reached = next((step.pass_index for step in reversed(steps) if not step.is_picked), 0)
    first = 0
    for stage in pipeline.stages:
        end = first + len(stage.passes)
        drivers = [
            (each, Driver(each, index, pipeline.options_for(each), editor, steps))
            for index, each in enumerate(stage.passes, first)
            if index >= reached or (stage.fixed_point and reached < end)
        ]
        for _ in range(MAX_ROUNDS):
            steps_before_round = len(steps)
            for each, driver in drivers:
                progress.report(f"{each.name}: {len(steps):,} steps", first / len(pipeline.passes))
                driver.run()
            if not stage.fixed_point or len(steps) == steps_before_round:
                break
        else:
            names = ", ".join(dict.fromkeys(s.rule_name for s in steps[steps_before_round:]))
            raise RuleFailedError(
                f"The passes have not settled in {MAX_ROUNDS} rounds. Still firing: {names}."
            )
        first = end
