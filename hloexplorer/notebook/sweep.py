"""`sweep`: a function timed over shapes and dtypes, with controls to change them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import ipywidgets as widgets

from hloexplorer.errors import HloError
from hloexplorer.notebook.background import BackgroundJob
from hloexplorer.notebook.cells import on_rerun_of_this_cell
from hloexplorer.notebook.still import WithStill
from hloexplorer.passes.registry import PassChoice, build_pipeline
from hloexplorer.render.reports.downloads import without_links
from hloexplorer.render.reports.sweep import sweep_html
from hloexplorer.run import cases
from hloexplorer.run.cases import Shapes
from hloexplorer.run.settings import Settings
from hloexplorer.run.sweep import Point, Study, points_csv, points_json
from hloexplorer.xla.flags import flag_pair

_ALWAYS_OFFERED = ("f32", "bf16", "f16", "f64")


def sweep(
    fn: Callable[..., Any],
    shapes: Sequence[Any],
    dtypes: Any = "f32",
    *,
    against: Callable[..., Any] | None = None,
    flags: tuple[Any, Any] | None = None,
    passes: Sequence[PassChoice] | None = None,
    seed: int = 0,
    backend: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    **options: Any,
) -> "Sweep":
    """Times `fn` at each shape and dtype, in the background, and plots the times as they come.

    Before is `fn`. After is `fn` through the passes, or the function `against`, or `fn` under the
    second of two sets of `flags`. For several arguments, each of `shapes` is a tuple of shapes.
    """
    if not callable(fn) or not (against is None or callable(against)):
        raise HloError("sweep takes JAX functions. To time modules, use compare.")
    asks_for_passes = passes is not None or bool(options)
    if against and asks_for_passes:
        raise HloError("Two functions are compared as they are, with no passes or options.")
    flag_pair(flags)
    has_passes = asks_for_passes or (against is None and flags is None)
    pipeline = build_pipeline(passes, False, options) if has_passes else None
    study = Study(fn, against, pipeline, flags, Settings(seed, backend, rtol, atol))
    return Sweep(study, cases.checked_shapes(shapes), cases.checked_dtypes(dtypes))


class Sweep(WithStill, widgets.VBox):  # type: ignore[misc]
    def __init__(self, study: Study, shapes: Sequence[Shapes], dtypes: Sequence[str]) -> None:
        self._study = study
        self._points: list[Point] = []
        self._shapes = widgets.Text(
            ", ".join(map(cases.shapes_text, shapes)),
            description="Shapes",
            tooltip="Such as 64x128, 512x128. For two arguments, 64x32 & 32x8",
            style={"description_width": "auto"},
            layout={"flex": "1 1 320px", "max_width": "640px"},
        )
        self._dtypes = {
            name: widgets.Checkbox(
                name in dtypes,
                description=name,
                indent=False,
                layout={"width": "auto", "margin": "2px 8px"},
            )
            for name in dict.fromkeys((*dtypes, *_ALWAYS_OFFERED))
        }
        self._job = BackgroundJob("Run", "", self._prepare, lambda _: "")
        self._report = widgets.HTML(layout={"min_width": "0"})
        controls = widgets.HBox(
            [self._shapes, *self._dtypes.values()], layout={"flex_flow": "wrap"}
        )
        super().__init__([controls, self._job, self._report])
        self.add_class("hx-sweep")
        self._job.start()
        on_rerun_of_this_cell(self._job.forget)

    @property
    def points(self) -> tuple[Point, ...]:
        """Waits for the run under way."""
        self._job.wait()
        if not any(point.comparison for point in self._points):
            raise HloError(self._points[0].error if self._points else "Nothing was measured.")
        return tuple(self._points)

    def to_csv(self) -> str:
        return points_csv(self.points)

    def to_json(self) -> str:
        return points_json(self.points)

    def picture(self) -> str:
        return without_links(self._report.value)

    def _prepare(self) -> Callable[[], None]:
        ticked = [name for name, box in self._dtypes.items() if box.value]
        shapes = cases.read_shapes(self._shapes.value)
        dtypes = cases.checked_dtypes(ticked)
        # A run that is stopped early must not leave the last one's plots under its own settings.
        self._points, self._report.value = [], ""
        self.update_picture()
        return partial(self._measure, shapes, dtypes)

    def _measure(self, shapes: Sequence[Shapes], dtypes: Sequence[str]) -> None:
        points: list[Point] = []
        for point in self._study.measure(shapes, dtypes):
            points.append(point)
            self._points = points
            self._report.value = sweep_html(points, with_stock=self._study.pipeline is not None)
            self.update_picture()

    def __repr__(self) -> str:
        return f"<Sweep of {getattr(self._study.function, '__name__', 'a function')}>"
