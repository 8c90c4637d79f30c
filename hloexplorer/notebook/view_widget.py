"""The widget that draws a view's frames, and answers the user's clicks and keys."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import anywidget
import traitlets

from hloexplorer.errors import HloError
from hloexplorer.notebook.still import WithStill
from hloexplorer.progress import Progress, reporting_to
from hloexplorer.render import export, front_end
from hloexplorer.render.graphs.spotlight import paths_spotlight, scope_spotlight
from hloexplorer.render.navigation import overview, step_list
from hloexplorer.render.navigation.outline import Row, visible_rows
from hloexplorer.render.view import View

_OUTLINES: dict[str, Callable[[View, str], list[Row]]] = {
    "computations": lambda view, _: overview.by_computation(view.graph),
    "scopes": lambda view, _: overview.by_scope(view.graph),
    "rules": lambda view, query: step_list.by_rule(view.trace, query),
    "order": lambda view, query: step_list.in_order(view.trace, query),
}


class _SavingProgress(Progress):
    def __init__(self, viewer: "ViewWidget", request: str) -> None:
        super().__init__(quiet_seconds=0)
        self._viewer, self._request = viewer, request

    def show(self, message: str, fraction: float) -> None:
        self._viewer.send({"id": self._request, "progress": f"{fraction:.0%}"})


class ViewWidget(WithStill, anywidget.AnyWidget):  # type: ignore[misc]
    _esm = front_end.script()
    _css = front_end.stylesheet("stage.css", "navigation.css", "controls.css")
    frame = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        view: View,
        move_to: Callable[[int], None] = lambda _: None,
        on_select: Callable[[], None] = lambda: None,
        on_rest: Callable[[], None] | None = None,
        results: Callable[[], str] = str,
    ) -> None:
        """`on_rest` is called once the picture has stopped changing. `results` gives HTML."""
        super().__init__(frame=view.frame())
        self.view = view
        self._move_to, self._on_select, self._results = move_to, on_select, results
        self._on_rest = on_rest or self.update_picture
        self.lock = threading.RLock()
        """For the view. JupyterLab's requests arrive on a thread of their own while a cell runs."""
        self._is_answering = self._has_changed = False
        self.on_msg(self._on_message)

    def redraw(self) -> None:
        with self.lock:
            self.frame, self._has_changed = self.view.frame(), True
            if not self._is_answering:  # From Python, with perhaps no browser to say when.
                self._rest()

    def _rest(self) -> None:
        if self._has_changed:
            self._has_changed = False
            self._on_rest()

    def picture(self) -> str:
        with self.lock:
            return export.small_svg(self.view)

    def _on_message(self, _: object, message: dict[str, Any], __: object) -> None:
        answer: dict[str, Any] = {}
        try:
            with self.lock, self._answering():
                answer = self._answer(message)
        except HloError as error:
            answer = {"error": str(error)}
        finally:
            # The front end holds back the next request of a kind until this, so none is ever stale.
            files = [answer.pop("file")] if "file" in answer else None
            self.send({"id": message.get("id"), **answer}, files)

    @contextmanager
    def _answering(self) -> Iterator[None]:
        self._is_answering = True
        try:
            yield
        finally:
            self._is_answering = False

    def _answer(self, message: dict[str, Any]) -> dict[str, Any]:
        view = self.view
        match message:
            case {"type": "move", "step": int(step)}:
                self._move_to(step)
            case {"type": "ahead", "steps": list(steps)}:
                return {"frames": view.frames_ahead(steps)}
            case {"type": "rest"}:
                self._rest()
            case {"type": "select", "name": str(name)}:
                view.selected = name
                self._on_select()
            case {"type": "search", "query": str(query)}:
                return view.search(query)
            case {"type": "outline", "kind": str(kind), "query": str(query), "open": list(keys)}:
                return {"rows": list(visible_rows(_OUTLINES[kind](view, query), set(keys)))}
            case {"type": "save", "suffix": str(suffix), "steps": steps}:
                with reporting_to(_SavingProgress(self, message["id"])):
                    return {"file": export.file_content(view, suffix, steps, self._results())}
            case _:
                self._change_picture(message)
        return {}

    def _change_picture(self, message: dict[str, Any]) -> None:
        view, selected = self.view, self.view.selected
        match message:
            case {"type": "toggle", "key": str(key)}:
                view.toggle(key)
            case {"type": "reveal", "scope": str(scope), "names": list(names)}:
                view.reveal(scope, names)
            case {"type": "centre", "name": str(name), "computation": str(computation)}:
                view.centre_on(name, computation)
            case {"type": "radius", "radius": int() | None as radius}:
                view.set_radius(radius)
            case {"type": "paths", "ends": [one, other]}:
                view.show_only(paths_spotlight(view.node(**one), view.node(**other)))
            case {"type": "scope", "scope": list(scope)}:
                view.show_only(scope_spotlight(view.graph, scope))
            case {"type": "back"}:
                view.show_only(None)
        self.redraw()
        if view.selected != selected:
            self._on_select()

    def __repr__(self) -> str:
        return repr(self.view.trace.before)
