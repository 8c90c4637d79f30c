"""The widget that draws a view's frames, and passes the user's clicks and keys back to it."""

from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from hloexplorer.render import front_end
from hloexplorer.render.view import View


class Stage(anywidget.AnyWidget):  # type: ignore[misc]
    _esm = front_end.script()
    _css = front_end.stylesheet("stage.css", "controls.css")
    frame = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        view: View,
        move_to: Callable[[int], None] = lambda _: None,
        on_select: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(frame=view.frame())
        self.view = view
        self._move_to, self._on_select = move_to, on_select
        self.on_msg(self._on_message)

    def redraw(self) -> None:
        self.frame = self.view.frame()

    def _on_message(self, _: object, message: dict[str, Any], __: object) -> None:
        try:
            self._handle(message)
        finally:
            # The front end holds back further moves until this, so that none is ever stale.
            self.send({"type": "done", "request": message.get("type")})

    def _handle(self, message: dict[str, Any]) -> None:
        match message:
            case {"type": "move", "step": int(step)}:
                self._move_to(step)
            case {"type": "next-pass"}:
                self._move_to(self.view.next_pass_step())
            case {"type": "select", "name": str(name)}:
                self.view.selected = name
                self._on_select()
            case {"type": "search", "query": str(query)}:
                self.send({"type": "found", **self.view.search(query)})
            case {"type": "toggle", "key": str(key)}:
                self.view.toggle(key)
                self.redraw()
            case {"type": "reveal", "scope": str(scope), "names": list(names)}:
                self.view.reveal(scope, names)
                self.redraw()
            case {"type": "centre", "name": str(name), "computation": str(computation)}:
                self.view.centre_on(name, computation)
                self.redraw()
                self._on_select()
