"""`explore`: the widget that suits what the user hands over."""

from collections.abc import Sequence
from typing import Any

from hloexplorer.compiler.zoom import Zoom
from hloexplorer.debugging.blaming.finding import Blame
from hloexplorer.diffing.diff import Diff
from hloexplorer.errors import HloError
from hloexplorer.group.module_group import ModuleGroup
from hloexplorer.ir.module import Module
from hloexplorer.loading.sources import as_module
from hloexplorer.notebook.explorer import Explorer
from hloexplorer.notebook.group_explorer import GroupExplorer
from hloexplorer.notebook.progress_bars import CellProgress
from hloexplorer.notebook.recorded_explorer import RecordedExplorer
from hloexplorer.notebook.still import as_image
from hloexplorer.passes.registry import PassChoice, run_passes
from hloexplorer.progress import reporting_to
from hloexplorer.render.export import small_svg
from hloexplorer.render.view import View
from hloexplorer.rewrite.snapshots import SnapshotTrace, trace_between
from hloexplorer.rewrite.trace import StoppedError, Trace

HAVE_EXPLORERS = (Trace, ModuleGroup, Diff, Blame)
_SLOW_FROM_INSTRUCTIONS = 5000


def explore(
    source: Module | Trace | ModuleGroup | str | Any,
    after: Module | str | None = None,
    *,
    passes: Sequence[PassChoice] | None = None,
    fixed_point: bool = False,
    **options: Any,
) -> Explorer | GroupExplorer:
    """The widget, for a trace, a group, two modules, or what `diff` or `blame` found.

    One module is put through passes, as by `run_passes`.
    """
    if after is not None:
        source = trace_between(as_module(source), as_module(after))
    if not isinstance(source, (*HAVE_EXPLORERS, Zoom)):
        return _after_passes(as_module(source), passes, fixed_point, options)
    if passes is not None or fixed_point or options:
        raise HloError("Passes go with one module. To run others on a trace, give trace.before.")
    if isinstance(source, ModuleGroup):
        return GroupExplorer(source)
    if isinstance(source, Diff):
        source = trace_between(source.before, source.after)
    trace = source if isinstance(source, Trace) else source.trace
    explorer = RecordedExplorer(trace) if isinstance(trace, SnapshotTrace) else Explorer(trace)
    if isinstance(source, Blame):
        explorer.show_blame(source)
    return explorer


def _after_passes(
    module: Module, passes: Sequence[PassChoice] | None, fixed_point: bool, options: dict[str, Any]
) -> Explorer:
    is_slow = module.instruction_count >= _SLOW_FROM_INSTRUCTIONS
    meanwhile = as_image(small_svg(View(run_passes(module, [])))) if is_slow else ""
    try:
        with reporting_to(CellProgress(meanwhile)):
            return Explorer(run_passes(module, passes, fixed_point=fixed_point, **options))
    except StoppedError as error:
        return Explorer(error.trace, str(error))
