"""The explorer: a trace's graph, stepper, pass editor, tools and Run button as one widget."""

from collections import deque
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import ipywidgets as widgets
import traitlets

from hloexplorer.debugging.blaming.finding import Blame
from hloexplorer.errors import HloError
from hloexplorer.ir.module import Module
from hloexplorer.notebook.background import error_html
from hloexplorer.notebook.panels import tools_for
from hloexplorer.notebook.panels.values import BlamePanel
from hloexplorer.notebook.pipeline_editor import PipelineEditor
from hloexplorer.notebook.progress_bars import HtmlProgress
from hloexplorer.notebook.run_panel import RunPanel
from hloexplorer.notebook.still import WithStill
from hloexplorer.notebook.tool import ToolBox, button
from hloexplorer.notebook.view_widget import ViewWidget
from hloexplorer.passes.custom import on_definition, with_latest
from hloexplorer.progress import Progress
from hloexplorer.render import export
from hloexplorer.render.reports.values import blame_html
from hloexplorer.render.view import View
from hloexplorer.rewrite.match_finder import MatchFinder
from hloexplorer.rewrite.pipeline import Pipeline
from hloexplorer.rewrite.running import run_pipeline
from hloexplorer.rewrite.trace import StoppedError, Trace

_UNDO_DEPTH = 20


class _State(NamedTuple):
    trace: Trace
    step: int = 0
    stop: str = ""
    """Why the trace ends early, if it does."""

    def view(self) -> View:
        view = View(self.trace)
        view.is_cut_short = bool(self.stop)
        return view


class Explorer(WithStill, widgets.VBox):  # type: ignore[misc]
    step = traitlets.Int(0, help="How many of the trace's steps have been applied.")

    def __init__(self, trace: Trace, stop: str = "") -> None:
        self._earlier: deque[_State] = deque(maxlen=_UNDO_DEPTH)
        self._finder: MatchFinder | None = None
        self.blamed: Blame | None = None
        """What the Blame panel found. Other panels run the module on its counterexample."""
        self._viewer = ViewWidget(
            _State(trace, stop=stop).view(),
            self._move_to,
            on_select=lambda: self._tools.refresh(step=False),
            on_rest=self.update_picture,
            results=self._results_html,
        )
        self._run_panel = RunPanel(lambda: self.trace)
        self._notice = widgets.HTML()
        self._editor = PipelineEditor(trace.pipeline, self._on_editor_change)
        self._undo = button("Undo", self._undo_change, "Take back the last pick, switch or edit")
        self._undo.icon, self._undo.disabled = "undo", True
        self._tools = ToolBox(self, tools_for(trace), self._undo)
        super().__init__([self._editor, self._notice, self._viewer, self._tools, self._run_panel])
        self.add_class("hx-explorer")
        self._show_stop(stop)
        on_definition(self._on_definition)

    @property
    def view(self) -> View:
        return self._viewer.view

    @property
    def trace(self) -> Trace:
        return self.view.trace

    @property
    def module(self) -> Module:
        """The module after the steps applied so far."""
        return self.trace.module_at(self.step)

    @property
    def finder(self) -> MatchFinder:
        self._finder = self._finder or MatchFinder(self.module, self.trace.pipeline)
        return self._finder

    def save(self, path: str | PathLike[str], steps: export.Steps = None) -> None:
        """Writes what is shown as `.svg`, `.png` or `.dot`, or the trace as one `.html` page.

        `steps` is one step, or a page's first and last, as `(10, 40)`.
        """
        if not isinstance(path, str | PathLike):
            raise HloError(f"save takes a file's name, such as 'trace.html', not {path!r}.")
        with self._viewer.lock:
            export.save(self.view, Path(path).expanduser(), steps, self._results_html())

    def show_blame(self, found: Blame) -> None:
        panel = self._tools.show("Blame")
        assert isinstance(panel, BlamePanel)
        panel.show(found)

    def _results_html(self) -> str:
        return (blame_html(self.blamed) if self.blamed else "") + self._run_panel.report_html

    def picture(self) -> str:
        return self._viewer.picture()

    def _move_to(self, step: int) -> None:
        self.step = max(0, min(step, len(self.trace.steps)))

    @traitlets.validate("step")
    def _check_step(self, proposal: dict[str, int]) -> int:
        self.trace.check_step(proposal["value"])
        return proposal["value"]

    @traitlets.observe("step")
    def _show_step(self, _: object = None) -> None:
        with self._viewer.lock:
            self.view.go_to(self.step)
            self._finder = None
            self.refresh()

    def refresh(self) -> None:
        with self._viewer.lock:
            self.view.clear_overlays()
            self._tools.refresh(step=True)
            self._viewer.redraw()

    def centre_on(self, name: str, computation: str = "") -> None:
        with self._viewer.lock:
            self.view.selected = name
            if self.view.has(name):
                self.view.centre_on(name, computation)
            self._viewer.redraw()
            self._tools.refresh(step=False)

    def change(self, make_trace: Callable[[Progress], Trace], step: int = 0) -> None:
        """Shows another trace, in a way that can be undone."""
        if self._try_change(make_trace, step):
            self._editor.show(self.trace.pipeline)

    def rerun(self, pipeline: Pipeline, module: Module | None = None) -> None:
        start = module or self.trace.before
        self.change(lambda progress: run_pipeline(start, pipeline, progress), self.step)

    def _on_editor_change(self, make_pipeline: Callable[[], Pipeline]) -> None:
        self._try_change(lambda bar: run_pipeline(self.trace.before, make_pipeline(), bar), 0)

    def _on_definition(self, names: set[str]) -> None:
        if self.comm and names & {each.name for each in self.trace.pipeline.passes}:
            self.rerun(with_latest(self.trace.pipeline))
        elif self.comm:
            self._editor.show(self.trace.pipeline)

    def _try_change(self, make_trace: Callable[[Progress], Trace], step: int) -> bool:
        try:
            with HtmlProgress(lambda html: setattr(self._notice, "value", html)) as progress:
                state = _State(make_trace(progress), step)
        except StoppedError as error:
            state = _State(error.trace, step, str(error))
        except HloError as error:
            note = "The steps below are from before this change."
            self._notice.value = error_html(HloError(f"{error}\n{note}"))
            return False
        self._earlier.append(_State(self.trace, self.step, self._stop))
        self._show_state(state)
        return True

    def _undo_change(self) -> None:
        if self._earlier:
            self._show_state(self._earlier.pop())
            self._editor.show(self.trace.pipeline)

    def show(self, trace: Trace) -> None:
        """Starts afresh on another trace, with its own passes and options."""
        self._editor.show(trace.pipeline)
        self._earlier.clear()
        self.view.selected = ""
        self._show_state(_State(trace))

    def _show_state(self, state: _State) -> None:
        view, step = state.view(), min(state.step, len(state.trace.steps))
        view.selected = self.view.selected
        self._viewer.view, self._undo.disabled = view, not self._earlier
        self._show_stop(state.stop)
        self._run_panel.forget()
        self.blamed = None
        if self.step != step:
            self.step = step
        else:
            self._show_step()

    def _show_stop(self, stop: str) -> None:
        self._stop = stop
        self._notice.value = stop and error_html(
            HloError(f"{stop}\nThe steps up to there are kept.")
        )

    def __repr__(self) -> str:
        return (
            f"<Explorer of {self.trace.before.name}: step {self.step} of {len(self.trace.steps)}>"
        )
