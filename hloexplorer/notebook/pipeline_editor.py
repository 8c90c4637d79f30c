"""The controls that choose and order the passes and set their options."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

import ipywidgets as widgets

from hloexplorer.passes.registry import PASSES, USERS_PASSES
from hloexplorer.rewrite.pipeline import Option, Pass, Pipeline, Stage, listed_names


class _PassRow(widgets.HBox):  # type: ignore[misc]
    def __init__(self, a_pass: Pass, is_on: bool, repeats: bool, editor: "PipelineEditor") -> None:
        self.a_pass = a_pass
        self.is_on = widgets.Checkbox(
            is_on,
            description=a_pass.name,
            indent=False,
            tooltip=a_pass.summary,
            layout={"width": "210px"},
        )
        self.repeats = widgets.ToggleButton(
            repeats,
            description="repeat",
            tooltip="Repeat, with the neighbours so marked, until nothing changes",
            layout={"width": "auto"},
        )
        movers = []
        for direction, by in (("up", -1), ("down", 1)):
            mover = widgets.Button(
                icon=f"arrow-{direction}", tooltip=f"Move {direction}", layout={"width": "34px"}
            )
            mover.on_click(lambda _, by=by: editor.move(self, by))
            movers.append(mover)
        for control in (self.is_on, self.repeats):
            control.observe(lambda _: editor.changed(), "value")
        super().__init__([self.is_on, self.repeats, *movers])
        self.add_class("hx-pass-row")


class PipelineEditor(widgets.Accordion):  # type: ignore[misc]
    def __init__(
        self, pipeline: Pipeline, on_change: Callable[[Callable[[], Pipeline]], None]
    ) -> None:
        """`on_change` gets a function, because making the pipeline may raise an HloError."""
        self._on_change = on_change
        self._rows, self._options = widgets.VBox(), widgets.VBox().add_class("hx-options")
        columns = [
            widgets.VBox([widgets.HTML(f"<b>{title}</b>"), column])
            for title, column in (("Passes, in order", self._rows), ("Options", self._options))
        ]
        super().__init__([widgets.HBox(columns).add_class("hx-editor")], selected_index=None)
        self.set_title(0, "Passes and options")
        self.observe(lambda _: self._fill(), "selected_index")
        self.show(pipeline)

    def show(self, pipeline: Pipeline) -> None:
        self._unshown: Pipeline | None = pipeline
        self._fill()

    def _fill(self) -> None:
        """There are some hundred controls, so they are made only once the panel is open."""
        if self._unshown is None or self.selected_index is None:
            return
        pipeline, self._unshown = self._unshown, None
        self._values = dict(pipeline.options)
        self._controls: dict[str, widgets.Widget] = {}
        rows = [_PassRow(p, True, s.fixed_point, self) for s in pipeline.stages for p in s.passes]
        listed = {each.name for each in pipeline.passes}
        rows += [
            _PassRow(p, False, False, self)
            for p in (PASSES | USERS_PASSES).values()
            if p.name not in listed
        ]
        self._rows.children = rows
        self._show_options()

    def move(self, row: _PassRow, by: int) -> None:
        rows = list(self._rows.children)
        index = rows.index(row)
        rows.insert(max(0, index + by), rows.pop(index))
        self._rows.children = rows
        self.changed()

    def changed(self) -> None:
        self._show_options()
        self._on_change(self._pipeline)

    def _stages(self) -> tuple[Stage, ...]:
        chosen = (row for row in self._rows.children if row.is_on.value)
        runs = groupby(chosen, lambda row: row.repeats.value)
        return tuple(Stage(tuple(row.a_pass for row in rows), repeats) for repeats, rows in runs)

    def _pipeline(self) -> Pipeline:
        known = Pipeline(self._stages()).known_options
        values = {name: value for name, value in self._values.items() if name in known}
        if disabled := listed_names(values.get("disabled_rules")):
            on = Pipeline(self._stages()).rule_names
            off = {rule.name for row in self._rows.children for rule in row.a_pass.rules} - on
            values["disabled_rules"] = tuple(name for name in disabled if name not in off)
        return Pipeline(self._stages(), values)

    def _show_options(self) -> None:
        options = Pipeline(self._stages()).known_options.values()
        known = {option.name: option for option in options if not callable(option.default)}
        for name, option in known.items():
            if name not in self._controls:
                self._controls[name] = self._control(option)
        ordered = sorted(known.values(), key=lambda option: isinstance(option.default, bool))
        self._options.children = [self._controls[option.name] for option in ordered]

    def _control(self, option: Option) -> widgets.Widget:
        value = self._values.get(option.name, option.default)
        common = {"description": option.name, "tooltip": option.help, "layout": {"width": "470px"}}
        labelled = {**common, "style": {"description_width": "330px"}}
        if isinstance(option.default, bool):
            control = widgets.Checkbox(bool(value), indent=False, **common)
        elif option.choices:
            menu = [(choice, choice) for choice in option.choices]
            menu += [] if value in option.choices else [("as given", value)]
            control = widgets.Dropdown(options=menu, value=value, **labelled)
        else:
            control = widgets.Text(
                option.text_of(value), continuous_update=False, placeholder="default", **labelled
            )

        def on_value(change: dict[str, Any]) -> None:
            is_text = isinstance(control, widgets.Text)
            self._values[option.name] = option.value_of(change["new"]) if is_text else change["new"]
            self.changed()

        control.observe(on_value, "value")
        return control
