"""The explorer: a trace's graph, stepper, pass editor and Run button as one widget."""

from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets as widgets
import traitlets

from hloexplorer.errors import HloError
from hloexplorer.ir.module import Module
from hloexplorer.loading.sources import as_module
from hloexplorer.notebook.pipeline_editor import PipelineEditor
from hloexplorer.notebook.progress_bars import CellProgress, HtmlProgress
from hloexplorer.notebook.run_panel import RunPanel, error_html
from hloexplorer.notebook.stage import Stage
from hloexplorer.notebook.transport import Transport
from hloexplorer.passes.registry import run_passes
from hloexplorer.progress import reporting_to
from hloexplorer.render.view import View
from hloexplorer.rewrite.driver import run_pipeline
from hloexplorer.rewrite.pipeline import Pipeline
from hloexplorer.rewrite.trace import Trace


class Explorer(widgets.VBox):  # type: ignore[misc]
    step = traitlets.Int(0, help="How many of the trace's steps have been applied.")

    def __init__(self, trace: Trace) -> None:
        self._stage = Stage(View(trace), self._move_to)
        self._transport = Transport(self._move_to, lambda: self._stage.view.next_pass_step())
        self._run_panel = RunPanel(lambda: self.trace)
        self._notice = widgets.HTML()
        self._editor = PipelineEditor(trace.pipeline, self._rerun)
        super().__init__(
            [self._editor, self._notice, self._transport, self._stage, self._run_panel]
        )
        self.add_class("hx-explorer")
        self._transport.show(0, len(trace.steps))

    @property
    def trace(self) -> Trace:
        return self._stage.view.trace

    @property
    def module(self) -> Module:
        """The module after the steps applied so far."""
        return self.trace.module_at(self.step)

    def _move_to(self, step: int) -> None:
        self.step = max(0, min(step, len(self.trace.steps)))

    @traitlets.validate("step")
    def _check_step(self, proposal: dict[str, int]) -> int:
        self.trace.check_step(proposal["value"])
        return proposal["value"]

    @traitlets.observe("step")
    def _show_step(self, _: object = None) -> None:
        self._stage.view.go_to(self.step)
        self._stage.redraw()
        self._transport.show(self.step, len(self.trace.steps))

    def _rerun(self, make_pipeline: Callable[[], Pipeline]) -> None:
        try:
            with HtmlProgress(lambda html: setattr(self._notice, "value", html)) as progress:
                trace = run_pipeline(self.trace.before, make_pipeline(), progress)
        except HloError as error:
            self._notice.value = error_html(
                HloError(f"{error}\nThe steps below are from before this change.")
            )
            return
        self._show_trace(trace)

    def show(self, trace: Trace) -> None:
        """Shows another trace, with its own passes and options."""
        self._editor.show(trace.pipeline)
        self._stage.view.selected = ""
        self._show_trace(trace)

    def _show_trace(self, trace: Trace) -> None:
        view = View(trace)
        view.selected = self._stage.view.selected
        self._stage.view, self._notice.value = view, ""
        self._run_panel.forget()
        if self.step:
            self.step = 0
        else:
            self._show_step()

    def __repr__(self) -> str:
        return (
            f"<Explorer of {self.trace.before.name}: step {self.step} of {len(self.trace.steps)}>"
        )


def explore(
    source: Module | Trace | str | Any,
    *,
    passes: Sequence[str] | None = None,
    fixed_point: bool = False,
    **options: Any,
) -> Explorer:
    """The widget, for a trace or for a module, which is put through passes as by `run_passes`."""
    if isinstance(source, Trace):
        if passes is not None or fixed_point or options:
            raise HloError("A trace has been through its passes. To run others, give trace.before.")
        return Explorer(source)
    with reporting_to(CellProgress()):
        return Explorer(run_passes(as_module(source), passes, fixed_point=fixed_point, **options))
