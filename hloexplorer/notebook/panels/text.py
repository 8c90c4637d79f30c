"""The panels that hold HLO text: the start module to edit, and a step as a test."""

from __future__ import annotations

from base64 import b64encode
from dataclasses import replace
from html import escape
from typing import TYPE_CHECKING

import ipywidgets as widgets

from hloexplorer.debugging.extracting.filecheck import export_test
from hloexplorer.errors import HloError
from hloexplorer.ir.module import Module
from hloexplorer.ir.opcode_typos import typo_warnings
from hloexplorer.loading.content import parse
from hloexplorer.notebook.background import error_html
from hloexplorer.notebook.tool import Tool, button, row
from hloexplorer.render.reports.reasons import panel_html

if TYPE_CHECKING:
    from hloexplorer.notebook.explorer import Explorer

MAX_EDITED_CHARACTERS = 1_000_000


class EditPanel(Tool):
    def __init__(self, explorer: Explorer) -> None:
        super().__init__(explorer)
        self._as_typed: dict[Module, str] = {}
        self._applied = ""
        self._text = widgets.Textarea(rows=14, continuous_update=False, layout={"width": "auto"})
        self._error = widgets.HTML()
        self.on_choice(self._text, lambda _: self._apply())
        hint = widgets.Label("This is the start module. Leaving the box applies it too.")
        self.children = [self._text, self._error, row(button("Apply", self._apply), hint)]
        self.add_class("hx-edit")

    def show_step(self) -> None:
        if self._text.value != self._applied:  # A draft with a typo is the user's to finish.
            return
        module = self.explorer.trace.before
        # The tables of stack frames would fill the box. They are put back after an edit.
        text = self._as_typed.get(module) or str(replace(module, tables={}))
        self._text.disabled = len(text) > MAX_EDITED_CHARACTERS
        if self._text.disabled:
            text = (
                f"// Over {MAX_EDITED_CHARACTERS:,} characters: edit the file, and load it again."
            )
        with self.filling():
            self._text.value = self._applied = text

    def _apply(self) -> None:
        text, before = self._text.value, self.explorer.trace.before
        if text == self._applied:  # As when a click on Apply has just made the box lose the focus.
            self._error.value = _typos_html(before)
            return
        try:
            module = parse(text).with_inputs_of(before)
        except HloError as error:
            note = "Your text is kept. The steps above are from before this edit."
            self._error.value = error_html(HloError(f"{error}\n{note}"))
            return
        self._error.value = _typos_html(module)
        module = replace(module, tables=module.tables or before.tables)
        self._as_typed[module] = self._applied = text
        self.explorer.rerun(self.explorer.trace.pipeline, module)


def _typos_html(module: Module) -> str:
    typos = typo_warnings(each.opcode for each in module.all_instructions())
    return "".join(f'<p class="hx" role="status">⚠ {escape(each)}</p>' for each in typos)


class ExportPanel(Tool):
    def __init__(self, explorer: Explorer) -> None:
        super().__init__(explorer)
        self._output = widgets.HTML()
        self.children = [self._output]

    def show_step(self) -> None:
        trace, step = self.explorer.trace, self.explorer.step
        self._output.value = '<p class="hx">Go to a step to see it as a FileCheck test.</p>'
        if step:
            name = f"{trace.steps[step - 1].rule_name}.hlo"
            self._output.value = file_html(name, export_test(trace, step))


def file_html(name: str, text: str) -> str:
    """The text, with a link that downloads it."""
    address = f"data:text/plain;base64,{b64encode(text.encode()).decode()}"
    link = f'<a download="{escape(name)}" href="{address}">Download {escape(name)}</a>'
    return panel_html("export", f"{link}<pre>{escape(text[:MAX_EDITED_CHARACTERS])}</pre>")
