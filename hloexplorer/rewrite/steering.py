"""Taking a trace another way, with a match that the user picks."""

import dataclasses

from hloexplorer.errors import HloError
from hloexplorer.progress import Progress
from hloexplorer.rewrite.driver import Driver
from hloexplorer.rewrite.match_finder import Match
from hloexplorer.rewrite.running import editor_after, resume
from hloexplorer.rewrite.trace import Trace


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
