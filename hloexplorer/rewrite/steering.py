"""Taking a trace another way, and finding the steps that concern an instruction."""

import dataclasses
from typing import NamedTuple

from hloexplorer.errors import HloError
from hloexplorer.progress import Progress
from hloexplorer.rewrite.changes import Put, PutComputation, PutModule, Reroot, Rewire
from hloexplorer.rewrite.driver import Driver
from hloexplorer.rewrite.match_finder import Match
from hloexplorer.rewrite.running import editor_after, resume
from hloexplorer.rewrite.trace import Step, Trace


class Event(NamedTuple):
    step: int
    """Counted from 1; 0 for the start module."""
    name: str
    words: str


def with_match(trace: Trace, step_count: int, match: Match, progress: Progress) -> Trace:
    """The first steps, then this match, and then whatever the passes make of that."""
    pipeline, steps = trace.pipeline, list(trace.steps[:step_count])
    editor = editor_after(trace.before, steps)
    index, options = pipeline.passes.index(match.a_pass), pipeline.options_for(match.a_pass)
    node = editor.graph.computations[match.computation].nodes[match.name]
    if not Driver(match.a_pass, index, options, editor, steps).try_rule(match.rule, node):
        raise HloError(f"The rule {match.rule.name} no longer applies to '{node.name}'.")
    steps[-1] = dataclasses.replace(steps[-1], is_picked=True)
    return resume(trace.before, pipeline, progress, editor, steps)


def effect_on(step: Step, name: str) -> str:
    """What the step did to this instruction: "made", "removed", "changed", "matched" or ""."""
    sides: list[tuple[object, object]] = []
    is_rewired = False
    for change in step.changes:
        match change:
            case Put(_, old, new):
                sides.append((old and old.name == name and old, new and new.name == name and new))
            case Rewire(_, user) | Reroot(_, _, user):
                is_rewired |= user == name
            case PutComputation(old_body, new_body):
                bodies = (old_body, new_body)
                was, now = (each and each.instructions.get(name) for each in bodies)
                sides.append((was, now))
            case PutModule(old_module, new_module):
                was_text, now_text = (
                    [str(each) for each in module.all_instructions() if each.name == name]
                    for module in (old_module, new_module)
                )
                sides += [(was_text, now_text)] * (was_text != now_text)
    # An instruction that moves into a fusion is both made and removed.
    balance = sum(bool(now) - bool(was) for was, now in sides)
    if balance:
        return "made" if balance > 0 else "removed"
    if is_rewired or any(was or now for was, now in sides):
        return "changed"
    return "matched" if name in step.roles else ""


def history(trace: Trace, step_count: int, name: str) -> list[Event]:
    """The latest first. Where a step made the instruction, it goes on with the one matched."""
    events: list[Event] = []
    for number in range(step_count, 0, -1):
        step = trace.steps[number - 1]
        effect = effect_on(step, name)
        if effect == "made" and isinstance(step.changes[0], PutModule):
            return [*events, Event(number, name, f"{step.pass_name} made {name}")]
        if effect == "made":
            origin = step.origins.get(name, step.root)
            events.append(Event(number, name, f"{step.rule_name} made {name} from {origin}"))
            name = origin
        elif effect:
            events.append(Event(number, name, f"{step.rule_name} {effect} {name}"))
    return [*events, Event(0, name, f"{name} is in the start module")]
