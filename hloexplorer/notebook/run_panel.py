"""The Run button and its results."""

from collections.abc import Callable
from functools import partial

from hloexplorer.notebook.background import BackgroundJob, error_html
from hloexplorer.render.report import comparison_html
from hloexplorer.rewrite.trace import Trace
from hloexplorer.run.compare import compare
from hloexplorer.run.comparison import Comparison

__all__ = ["RunPanel", "error_html"]

_HINT = "Runs the module before and after the passes, and compares results and timings."


class RunPanel(BackgroundJob[Comparison]):
    def __init__(self, current_trace: Callable[[], Trace]) -> None:
        self.report_html = ""
        """The last result, until it is forgotten."""
        super().__init__("Run", _HINT, lambda: partial(compare, current_trace()), self._keep)
        self.add_class("hx-run")

    def forget(self) -> None:
        super().forget()
        self.report_html = ""

    def _keep(self, result: Comparison) -> str:
        self.report_html = comparison_html(result)
        return self.report_html
