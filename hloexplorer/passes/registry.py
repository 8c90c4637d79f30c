"""The passes by name, and the pipelines that users build from them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, cast

from hloexplorer import progress
from hloexplorer.errors import HloError, suggestion
from hloexplorer.ir.module import Module
from hloexplorer.passes.call_inliner import CALL_INLINER
from hloexplorer.passes.common_subexpressions import CSE
from hloexplorer.passes.constant_folding import CONSTANT_FOLDING
from hloexplorer.passes.dead_code import DCE
from hloexplorer.passes.layout_normalization import LAYOUT_NORMALIZATION
from hloexplorer.passes.reshape_mover import RESHAPE_MOVER
from hloexplorer.passes.schedule import SCHEDULE_PASSES
from hloexplorer.passes.schedule.postprocessing import SCHEDULE_POSTPROCESSING
from hloexplorer.passes.select_folder import SELECT_FOLDER
from hloexplorer.passes.simplifier import ALGSIMP, GPU_SIMPLIFIER
from hloexplorer.passes.simplifier.options import GPU_PIPELINE_OPTIONS
from hloexplorer.passes.softmax import SOFTMAX_REWRITER
from hloexplorer.passes.tuple_simplifier import TUPLE_SIMPLIFIER
from hloexplorer.rewrite.pipeline import Pass, Pipeline, Stage
from hloexplorer.rewrite.rule import Rule
from hloexplorer.rewrite.running import run_pipeline
from hloexplorer.rewrite.trace import Trace

DEFAULT_STAGES = (
    Stage((CALL_INLINER,)),
    Stage(
        (GPU_SIMPLIFIER, TUPLE_SIMPLIFIER, RESHAPE_MOVER, CONSTANT_FOLDING, CSE, DCE),
        fixed_point=True,
    ),
    Stage((SELECT_FOLDER, LAYOUT_NORMALIZATION, SOFTMAX_REWRITER, DCE, SCHEDULE_POSTPROCESSING)),
)
PASSES = {each.name: each for each in (*Pipeline(DEFAULT_STAGES).passes, ALGSIMP, *SCHEDULE_PASSES)}
USERS_PASSES: dict[str, Pass] = {}
PassChoice: TypeAlias = str | Pass | Rule


def pass_named(name: PassChoice) -> Pass:
    if isinstance(name, Pass | Rule):
        return name if isinstance(name, Pass) else Pass.of_rule(name)
    known = PASSES | USERS_PASSES
    if not isinstance(name, str) or name not in known:
        hint = suggestion(str(name), known)
        raise HloError(f"There is no pass {name!r}.{hint} The passes are: {', '.join(known)}.")
    return known[name]


def build_pipeline(
    passes: Sequence[PassChoice] | None, fixed_point: bool, options: Mapping[str, Any]
) -> Pipeline:
    if passes is None:
        options = {**GPU_PIPELINE_OPTIONS, **options}
    if passes is None and not fixed_point:
        return Pipeline(DEFAULT_STAGES, options)
    if passes is None:
        chosen = Pipeline(DEFAULT_STAGES).passes
    else:
        is_one = isinstance(passes, str) or not isinstance(passes, Iterable)
        chosen = [pass_named(each) for each in cast(Any, [passes] if is_one else passes)]
    return Pipeline((Stage(tuple(chosen), fixed_point),), options)


def run_passes(
    module: Module,
    passes: Sequence[PassChoice] | None = None,
    *,
    fixed_point: bool = False,
    **options: Any,
) -> Trace:
    """Runs the named passes once each, or the default pipeline, and records every rewrite.

    With `fixed_point=True` the list repeats until nothing changes. Other keywords are the
    passes' options, under XLA's names.
    """
    if not isinstance(module, Module):
        kind = type(module).__name__
        raise HloError(f"run_passes takes a Module, not {kind}. Use parse, load or from_jax first.")
    with progress.new_progress() as reporter:
        return run_pipeline(module, build_pipeline(passes, fixed_point, options), reporter)
