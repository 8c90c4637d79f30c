"""The Run button, the two steps that it compares, and its results."""

from collections.abc import Callable
from functools import partial

import ipywidgets as widgets

from hloexplorer.notebook.background import BackgroundJob
from hloexplorer.render.reports.comparison import comparison_html
from hloexplorer.rewrite.trace import Trace
from hloexplorer.run.compare import compare_sides
from hloexplorer.run.comparison import Comparison
from hloexplorer.run.settings import Settings
from hloexplorer.run.sides import choose_sides

_HINT = "Runs the module at both steps, and compares results and timings."


class RunPanel(BackgroundJob[Comparison]):
    def __init__(self, current_trace: Callable[[], Trace]) -> None:
        self.report_html = ""
        """The last result, until it is forgotten."""
        self._current_trace = current_trace
        self._steps = [
            widgets.BoundedIntText(
                description=words,
                style={"description_width": "auto"},
                layout={"width": width, "flex": "none", "margin": "2px 6px"},
            )
            for words, width in (("step", "105px"), ("against", "125px"))
        ]
        super().__init__("Run", _HINT, self._comparison, self._keep, self._steps)
        self.add_class("hx-run")
        self._offer_the_ends()

    def forget(self) -> None:
        super().forget()
        self.report_html = ""
        self._offer_the_ends()

    def _offer_the_ends(self) -> None:
        first, last = self._steps
        first.max = last.max = len(self._current_trace().steps)
        first.value, last.value = 0, last.max

    def _comparison(self) -> Callable[[], Comparison]:
        sides = choose_sides(self._current_trace(), steps=[box.value for box in self._steps])
        return partial(compare_sides, sides, Settings())

    def _keep(self, result: Comparison) -> str:
        self.report_html = comparison_html(result)
        return self.report_html
