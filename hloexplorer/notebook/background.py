"""A button for long work, which runs on a thread with a progress bar and can be stopped."""

import threading
from collections.abc import Callable, Sequence
from html import escape
from typing import Generic, TypeVar

import ipywidgets as widgets

from hloexplorer.errors import HloError
from hloexplorer.progress import CancelledError, Progress, reporting_to

Result = TypeVar("Result")


def error_html(error: Exception) -> str:
    return f'<pre class="hx hx-error" role="alert">{escape(str(error))}</pre>'


class _BarProgress(Progress):
    def __init__(self, bar: widgets.FloatProgress, status: widgets.Label) -> None:
        super().__init__(quiet_seconds=0)
        self._bar, self._status = bar, status

    def show(self, message: str, fraction: float) -> None:
        self._bar.value, self._status.value = fraction, message


class BackgroundJob(widgets.VBox, Generic[Result]):  # type: ignore[misc]
    """A click calls `prepare`, which reads the controls and gives the work. That runs on a thread,
    so that the kernel can hear Stop, and reports through `new_progress`. Unless it was stopped,
    `show` gets its result, on that thread, and gives the HTML to go under the button."""

    def __init__(
        self,
        label: str,
        hint: str,
        prepare: Callable[[], Callable[[], Result]],
        show: Callable[[Result], str],
        controls: Sequence[widgets.Widget] = (),
    ) -> None:
        self._label, self._hint, self._prepare, self._show = label, hint, prepare, show
        self._progress: Progress | None = None
        self._thread: threading.Thread | None = None
        self._showing = threading.RLock()  # So that a result cannot land just after `forget`.
        self._button = widgets.Button(layout={"width": "auto", "min_width": "90px", "flex": "none"})
        self._bar = widgets.FloatProgress(max=1, layout={"width": "140px", "flex": "none"})
        self._status, self._output = widgets.Label(), widgets.HTML()
        self._button.on_click(lambda _: self._progress.cancel() if self._progress else self.start())
        bar = widgets.HBox([self._button, *controls, self._bar, self._status])
        super().__init__([bar, self._output])
        self._show_running(False, hint)

    def start(self) -> None:
        if self._progress:
            return
        try:
            work = self._prepare()
        except HloError as error:
            self._output.value = error_html(error)
            return
        self._progress, self._output.value = _BarProgress(self._bar, self._status), ""
        self._show_running(True, "Starting")
        self._thread = threading.Thread(target=self._run, args=(work, self._progress), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        if self._thread:
            self._thread.join()

    def forget(self) -> None:
        """Stops the work and clears its output, for when what it was about has changed."""
        with self._showing:
            if progress := self._progress:
                progress.cancel()
            self._output.value = ""

    def _show_running(self, is_running: bool, status: str) -> None:
        look = ("Stop", "stop", "") if is_running else (self._label, "play", "primary")
        self._button.description, self._button.icon, self._button.button_style = look
        self._bar.value, self._bar.layout.display = 0, None if is_running else "none"
        self._status.value = status

    def _run(self, work: Callable[[], Result], progress: Progress) -> None:
        status = self._hint
        try:
            with reporting_to(progress):
                result = work()
            with self._showing:
                progress.check_cancelled()
                self._output.value = self._show(result)
        except CancelledError:
            status = "Stopped."
        except Exception as error:  # No one else is there to show it.
            is_ours = isinstance(error, HloError)
            self._output.value = error_html(error if is_ours else HloError(repr(error)))
        finally:
            self._progress = None
            self._show_running(False, status)
