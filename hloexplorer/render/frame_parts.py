"""A step's card and a scene's pane, as the front end takes them."""

from typing import Any

from hloexplorer.render.glossary import op_sentence
from hloexplorer.render.graphs.details import node_details
from hloexplorer.render.graphs.dot import scene_svg
from hloexplorer.render.graphs.scene import Scene
from hloexplorer.render.graphs.step_diff import StepDiff
from hloexplorer.render.graphs.text_diff import diff_lines
from hloexplorer.render.navigation.search import searchable_text
from hloexplorer.rewrite.trace import Step


def card(
    step: Step, step_diff: StepDiff | None, hunk: int, before: list[str], after: list[str]
) -> dict[str, Any]:
    """`before` and `after` are the lines that a rule touched. A whole pass has its `step_diff`."""
    rule = step.rule
    explanation = rule.explanation if rule else step.note
    if step_diff and not step_diff.diff:
        explanation = step_diff.diff.sentence
    facts = step_diff.facts(hunk) if step_diff else list(step.facts.items())
    return {
        "pass": step.pass_name,
        "rule": step.rule_name,
        "root": step.root,
        "formula": step.formula or step.heading,
        "explanation": explanation,
        "exact": rule.exact if rule and not step_diff else None,
        "source": rule.source if rule and not step_diff else "",
        "facts": [*facts, ("Order", "picked by you")] if step.is_picked else facts,
        "diff": step_diff.lines(hunk) if step_diff else diff_lines(before, after),
    }


def pane(title: str, scene: Scene, focus: list[str]) -> dict[str, Any]:
    computation = scene.computation
    is_partial = len(scene.shown) < len(computation.nodes)
    caller = next(iter(computation.callers), None)
    text_of = searchable_text(computation.graph.origin)
    return {
        "title": title,
        "computation": computation.name,
        "caller": caller and {"name": caller.name, "computation": caller.computation.name},
        "shown": len(scene.shown),
        "size": len(computation.nodes),
        "svg": scene_svg(scene),
        "focus": focus or [f"{computation.name}/{computation.root_name}"] * is_partial,
        "nodes": {
            b.key: {**node_details(b.node), "open": b.is_open, "text": text_of(b.node)}
            for b in scene.boxes
        },
        "meanings": {b.node.opcode: op_sentence(b.node.opcode) for b in scene.boxes},
        "stubs": {s.key: {"scope": s.scope, "names": s.next_names} for s in scene.stubs},
    }
