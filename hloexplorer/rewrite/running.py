"""Running a pipeline: its stages in turn, each once or to a fixed point."""

from collections.abc import Sequence
from functools import partial

from hloexplorer.ir.garbage import rare_collections
from hloexplorer.ir.module import Module
from hloexplorer.progress import Progress
from hloexplorer.rewrite.driver import Driver, RuleFailedError
from hloexplorer.rewrite.editor import Editor
from hloexplorer.rewrite.graph import Graph
from hloexplorer.rewrite.pipeline import Pipeline
from hloexplorer.rewrite.pipeline_progress import PipelineProgress
from hloexplorer.rewrite.trace import Step, StoppedError, Trace

MAX_ROUNDS = 200


def run_pipeline(module: Module, pipeline: Pipeline, progress: Progress) -> Trace:
    if not pipeline.passes:
        return Trace(module, module, (), pipeline)
    return resume(module, pipeline, progress, Editor(Graph(module)), [])


@rare_collections()
def resume(
    module: Module, pipeline: Pipeline, progress: Progress, editor: Editor, steps: list[Step]
) -> Trace:
    """Goes on from the pass that had been reached, with an editor that has made these steps."""

    def trace() -> Trace:
        return Trace(module, editor.graph.freeze() if steps else module, tuple(steps), pipeline)

    try:
        _run_stages(pipeline, editor, steps, progress)
    except RuleFailedError as error:
        raise StoppedError(str(error), trace()) from error.__cause__
    return trace()


@rare_collections()
def editor_after(module: Module, steps: Sequence[Step]) -> Editor:
    editor = Editor(Graph(module))
    editor.redo(change for step in steps for change in step.changes)
    return editor


def _run_stages(pipeline: Pipeline, editor: Editor, steps: list[Step], progress: Progress) -> None:
    reached = next((step.pass_index for step in reversed(steps) if not step.is_picked), 0)
    first, meter = 0, PipelineProgress(pipeline, progress, steps)
    for stage in pipeline.stages:
        end = first + len(stage.passes)
        drivers = [
            (index, Driver(each, index, pipeline.options_for(each), editor, steps))
            for index, each in enumerate(stage.passes, first)
            if index >= reached or (stage.fixed_point and reached < end)
        ]
        for rounds_done in range(MAX_ROUNDS):
            steps_before_round = len(steps)
            for index, driver in drivers:
                driver.run(partial(meter.report, index, rounds_done))
            if not stage.fixed_point or len(steps) == steps_before_round:
                break
        else:
            names = ", ".join(dict.fromkeys(s.rule_name for s in steps[steps_before_round:]))
            raise RuleFailedError(
                f"The passes have not settled in {MAX_ROUNDS} rounds. Still firing: {names}."
            )
        first = end
