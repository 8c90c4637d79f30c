"""The rule catalogue as a widget: pick a rule, and its example opens in the explorer."""

from html import escape

import ipywidgets as widgets

from hloexplorer.notebook.explorer import Explorer
from hloexplorer.notebook.still import WithStill
from hloexplorer.notebook.tool import list_box
from hloexplorer.passes.catalogue import LEFT_OUT, Entry, entries


class Catalogue(WithStill, widgets.VBox):  # type: ignore[misc]
    def __init__(self, search: str) -> None:
        self._entries = entries()
        wide = {"width": "auto"}
        self._search = widgets.Text(
            search, placeholder="Find a rule by name, formula, family or XLA handler", layout=wide
        )
        self._list = list_box(8)
        self._about = widgets.HTML()
        self._explorer = Explorer(self._entries[0].example_trace())
        self._search.observe(lambda _: self._filter(), "value")
        self._list.observe(lambda _: self._show(), "value")
        left_out = "".join(
            f"<li>{escape(what)}. <i>{escape(why)}</i></li>" for what, why in LEFT_OUT.items()
        )
        summary = "<summary>What we leave out of XLA</summary>"
        footer = f'<details class="hx">{summary}<ul>{left_out}</ul></details>'
        super().__init__(
            [
                self._search,
                self._list,
                self._about,
                self._explorer,
                widgets.HTML(footer.replace("`", "")),
            ]
        )
        self._filter()

    def picture(self) -> str:
        return self._explorer.picture()

    def _filter(self) -> None:
        words = self._search.value.lower().split()
        found = [each for each in self._entries if all(word in _searchable(each) for word in words)]
        # No-break spaces, because a browser collapses ordinary ones.
        self._list.options = [(f"{e.rule.name:\xa0<36}{e.rule.formula}", e) for e in found]
        self._list.index = 0 if found else None
        self._show()

    def _show(self) -> None:
        entry: Entry | None = self._list.value
        self._explorer.layout.display = None if entry else "none"
        if entry is None:
            self._about.value = '<span class="hx">No rule matches.</span>'
            return
        needs = f" Needs <code>{escape(entry.needs)}</code>." if entry.needs else ""
        count = f"{len(self._list.options)} of {len(self._entries)} rules."
        handler = f"This one stands for XLA's <code>{entry.handler}</code>."
        self._about.value = f'<span class="hx">{count} {handler}{needs}</span>'
        trace = entry.example_trace()
        self._explorer.show(trace)
        self._explorer.step = 1 + [step.rule for step in trace.steps].index(entry.rule)
        self.update_picture()

    def __repr__(self) -> str:
        return f"<Catalogue of {len(self._entries)} rules>"


def _searchable(entry: Entry) -> str:
    return f"{entry.rule.name} {entry.rule.formula} {entry.family} {entry.handler}".lower()


def catalogue(search: str = "") -> Catalogue:
    """A widget that lists the rules, or those that match the search, each with its example."""
    return Catalogue(str(search))
