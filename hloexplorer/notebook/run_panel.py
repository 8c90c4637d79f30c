"""The Run button, its progress and its results."""

import threading
from collections.abc import Callable
from html import escape

import ipywidgets as widgets

from hloexplorer.errors import HloError
from hloexplorer.progress import CancelledError, Progress, reporting_to
from hloexplorer.render.report import comparison_html
from hloexplorer.rewrite.trace import Trace
from hloexplorer.run.compare import compare

_HINT = "Runs the module before and after the passes, and compares results and timings."


def error_html(error: Exception) -> str:
    return f'<pre class="hx hx-error" role="alert">{escape(str(error))}</pre>'


class _BarProgress(Progress):
    def __init__(self, bar: widgets.FloatProgress, status: widgets.Label) -> None:
        super().__init__(quiet_seconds=0)
        self._bar, self._status = bar, status

    def show(self, message: str, fraction: float) -> None:
        self._bar.value, self._status.value = fraction, message


class RunPanel(widgets.VBox):  # type: ignore[misc]
    def __init__(self, current_trace: Callable[[], Trace]) -> None:
        self._current_trace = current_trace
        self._progress: Progress | None = None
        self._button = widgets.Button(layout={"width": "90px", "flex": "none"})
        self._bar = widgets.FloatProgress(max=1, layout={"width": "140px"})
        self._status, self._result = widgets.Label(), widgets.HTML()
        self._button.on_click(
            lambda _: self._start() if self._progress is None else self._progress.cancel()
        )
        super().__init__([widgets.HBox([self._button, self._bar, self._status]), self._result])
        self.add_class("hx-run")
        self._show_running(False)

    def forget(self) -> None:
        """For when the trace has changed, so that the results are no longer its own."""
        if self._progress:
            self._progress.cancel()
        self._result.value = ""

    def _show_running(self, is_running: bool, status: str = _HINT) -> None:
        look = ("Stop", "stop", "") if is_running else ("Run", "play", "primary")
        self._button.description, self._button.icon, self._button.button_style = look
        self._bar.value, self._bar.layout.display = 0, None if is_running else "none"
        self._status.value = status

    def _start(self) -> None:
        self._progress, self._result.value = _BarProgress(self._bar, self._status), ""
        self._show_running(True, "Preparing the inputs")
        # On a thread, so that the kernel can hear Stop, and the user can go on stepping.
        threading.Thread(
            target=self._run, args=(self._current_trace(), self._progress), daemon=True
        ).start()

    def _run(self, trace: Trace, progress: Progress) -> None:
        status = _HINT
        try:
            with reporting_to(progress):
                result = compare(trace)
            progress.check_cancelled()
            self._result.value = comparison_html(result)
        except CancelledError:
            status = "Stopped."
        except Exception as error:  # No one else is there to show it.
            is_ours = isinstance(error, HloError)
            self._result.value = error_html(error if is_ours else HloError(repr(error)))
        finally:
            self._progress = None
            self._show_running(False, status)
