"""What the panels under the graph have in common, and the bar that chooses among them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets

from hloexplorer.errors import HloError
from hloexplorer.notebook.background import error_html
from hloexplorer.units import aligned

if TYPE_CHECKING:
    from hloexplorer.notebook.explorer import Explorer


def button(label: str, action: Callable[[], None], tooltip: str = "") -> widgets.Button:
    made = widgets.Button(description=label, tooltip=tooltip, layout={"width": "auto"})
    made.on_click(lambda _: action())
    return made


def row(*children: widgets.Widget) -> widgets.HBox:
    return widgets.HBox(children).add_class("hx-row")


def list_box(rows: int, kind: str = "") -> widgets.Select:
    made = widgets.Select(rows=rows, layout={"width": "auto"}).add_class("hx-rules")
    return made.add_class(kind) if kind else made


def menu_labels(rows: Sequence[Sequence[str]]) -> list[str]:
    """Aligned with no-break spaces, which a menu does not collapse."""
    return aligned(rows, "\xa0")


class Tool(widgets.VBox):  # type: ignore[misc]
    """A panel. It is made when first opened, and refreshed only while it is open."""

    def __init__(self, explorer: Explorer) -> None:
        super().__init__()
        self.explorer = explorer
        self._is_filling = False
        self.add_class("hx-tool-panel")

    def show_step(self) -> None:
        """Called before the graph is drawn, so that it can add to it."""

    def show_selection(self) -> None:
        """Called after a click on an instruction, and after each `show_step`."""

    def on_choice(self, control: widgets.Widget, action: Callable[[Any], None]) -> None:
        """For the user's changes to the control, and not for those of `offer`."""

        def on_value(change: dict[str, Any]) -> None:
            if not self._is_filling:
                action(change["new"])

        control.observe(on_value, "value")

    def offer(self, menu: widgets.Widget, options: Sequence[tuple[str, Any]], value: Any) -> None:
        with self.filling():
            menu.options = options
            menu.value = value

    @contextmanager
    def filling(self) -> Iterator[None]:
        self._is_filling = True
        try:
            yield
        finally:
            self._is_filling = False


class ToolBox(widgets.VBox):  # type: ignore[misc]
    def __init__(self, explorer: Explorer, kinds: Mapping[str, type[Tool]], *extras: Any) -> None:
        self._explorer, self._kinds = explorer, kinds
        self._tools: dict[str, Tool] = {}
        self._open: Tool | None = None
        self._error = widgets.HTML()
        self._tabs = {title: button(title, partial(self._toggle, title)) for title in kinds}
        self._bar = row(*self._tabs.values(), *extras)
        super().__init__([self._bar])
        self.add_class("hx-tools")

    def refresh(self, *, step: bool) -> None:
        self._error.value = ""
        try:
            if self._open and step:
                self._open.show_step()
            if self._open:
                self._open.show_selection()
        except HloError as error:
            self._error.value = error_html(error)

    def show(self, title: str) -> Tool:
        if self._open is None or self._open is not self._tools.get(title):
            self._toggle(title)
        return self._tools[title]

    def _toggle(self, title: str) -> None:
        if title not in self._tools:
            self._tools[title] = self._kinds[title](self._explorer)
        self._open = None if self._open is self._tools[title] else self._tools[title]
        for each, tab in self._tabs.items():
            tab.button_style = "primary" if self._open and each == title else ""
        self.children = [self._bar, self._error, self._open] if self._open else [self._bar]
        self._explorer.refresh()
