"""A picture of ours that can be clicked, and dragged across."""

from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from hloexplorer.render import front_end


class Picture(anywidget.AnyWidget):  # type: ignore[misc]
    """The callbacks get the `data-key` of what was pressed, which is empty for the background."""

    _esm = "\n".join(map(front_end.widget_file, ("dom.js", "picture.js")))
    _css = front_end.stylesheet("diagrams.css", "controls.css")
    markup = traitlets.Unicode().tag(sync=True)

    def __init__(
        self,
        on_click: Callable[[str], None],
        on_drag: Callable[[str, str], None] = lambda *_: None,
    ) -> None:
        super().__init__()
        self._on_click, self._on_drag = on_click, on_drag
        self.on_msg(self._on_message)

    def _on_message(self, _: object, message: dict[str, Any], __: object) -> None:
        pressed, released = message["pressed"], message["released"]
        if pressed == released:
            self._on_click(pressed)
        elif pressed and released:
            self._on_drag(pressed, released)
