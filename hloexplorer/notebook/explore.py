"""`explore`: the widget that suits what the user hands over."""

from collections.abc import Sequence
from typing import Any

from hloexplorer.errors import HloError
from hloexplorer.group.module_group import ModuleGroup
from hloexplorer.ir.module import Module
from hloexplorer.loading.sources import as_module
from hloexplorer.notebook.explorer import Explorer
from hloexplorer.notebook.group_explorer import GroupExplorer
from hloexplorer.notebook.progress_bars import CellProgress
from hloexplorer.passes.registry import PassChoice, run_passes
from hloexplorer.progress import reporting_to
from hloexplorer.rewrite.trace import StoppedError, Trace


def explore(
    source: Module | Trace | ModuleGroup | str | Any,
    *,
    passes: Sequence[PassChoice] | None = None,
    fixed_point: bool = False,
    **options: Any,
) -> Explorer | GroupExplorer:
    """The widget, for a trace or for a module, which is put through passes as by `run_passes`."""
    if isinstance(source, ModuleGroup):
        if passes is not None or fixed_point or options:
            raise HloError("Passes run on one module, not on a group. Give one of group.modules.")
        return GroupExplorer(source)
    if isinstance(source, Trace):
        if passes is not None or fixed_point or options:
            raise HloError("A trace has been through its passes. To run others, give trace.before.")
        return Explorer(source)
    try:
        with reporting_to(CellProgress()):
            trace = run_passes(as_module(source), passes, fixed_point=fixed_point, **options)
    except StoppedError as error:
        return Explorer(error.trace, str(error))
    return Explorer(trace)
