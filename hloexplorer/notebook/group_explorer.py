"""The widget for a module group: its lanes, its topological visit, its control edges and a run."""

from collections.abc import Callable
from functools import partial

import ipywidgets as widgets
import traitlets

from hloexplorer.errors import HloError
from hloexplorer.group.module_group import ModuleGroup
from hloexplorer.group.places import Place
from hloexplorer.group.visit import DeadlockError
from hloexplorer.notebook.background import BackgroundJob
from hloexplorer.notebook.picture import Picture
from hloexplorer.notebook.still import WithStill
from hloexplorer.notebook.tool import button, row
from hloexplorer.render.diagrams.drawing import standalone
from hloexplorer.render.diagrams.group_view import GroupView
from hloexplorer.render.reports.values import evaluation_html
from hloexplorer.run.evaluation import Evaluation, evaluate, summary_text
from hloexplorer.units import counted


class GroupExplorer(WithStill, widgets.VBox):  # type: ignore[misc]
    step = traitlets.Int(0, help="How many instruction groups the topological visit has visited.")

    def __init__(self, group: ModuleGroup) -> None:
        self._view = GroupView(group)
        self._evaluation: Evaluation | None = None
        self._is_adding = False
        self._picture = Picture(self._on_click, self._on_drag)
        self._slider = widgets.IntSlider(readout=False, layout={"flex": "1 1 120px"})
        self._as_one = widgets.Checkbox(description="A channel as one group", indent=False)
        self._as_one.layout.width = "auto"
        self._add = button("Make another instruction wait for this one", self._begin_adding)
        self._edges = widgets.Dropdown(layout={"width": "340px"})
        self._remove = button("Remove", lambda: self._edit(*self._edges.value, is_added=False))
        self._run = BackgroundJob(
            "Run",
            "Runs every device as written, and shows its values.",
            lambda: partial(evaluate, self.group),
            self._show_run,
        )
        moves = {"First": lambda: 0, "Back": lambda: self.step - 1, "Next": lambda: self.step + 1}
        stepper = [button(label, partial(self._move, target)) for label, target in moves.items()]
        visit = row(widgets.Label("Topological visit"), *stepper, self._slider, self._as_one)
        super().__init__(
            [visit, self._picture, row(self._add, self._edges, self._remove), self._run]
        )
        self.add_class("hx-explorer").add_class("hx-group")
        traitlets.link((self, "step"), (self._slider, "value"))
        self._as_one.observe(lambda _: self._replan(), "value")
        self._replan()

    @property
    def group(self) -> ModuleGroup:
        """With the control edges that the user has added and removed."""
        return self._view.group

    def _move(self, target: Callable[[], int]) -> None:
        self.step = max(0, min(target(), len(self._view.visit)))

    @traitlets.validate("step")
    def _check_step(self, proposal: dict[str, int]) -> int:
        if not 0 <= proposal["value"] <= len(self._view.visit):
            raise HloError(
                f"There is no step {proposal['value']}: the visit has {self._slider.max}."
            )
        return proposal["value"]

    @traitlets.observe("step")
    def _show_step(self, _: object) -> None:
        self._view.step, self._view.selected, self._is_adding = self.step, None, False
        self._draw()

    def _replan(self, note: str = "") -> None:
        self._view.plan_visit(send_recv_as_one_group=self._as_one.value)
        self._slider.max = len(self._view.visit)
        self._edges.options = [
            (f"device {self.group.device(place)}: {name} → {place.name}", (earlier, place))
            for place, instruction in self.group.places.instructions.items()
            for name in instruction.control_predecessors
            for earlier in [place._replace(name=name)]
        ]
        self._edges.index = 0 if self._edges.options else None
        for control in (self._edges, self._remove):
            control.layout.display = None if self._edges.options else "none"
        self._draw(note)

    def _draw(self, note: str = "") -> None:
        place, notes = self._view.selected, [note]
        if place and self._evaluation:
            summary = self._evaluation.summaries[place.module].get(place[1:])
            notes += [f"Its values: {summary_text(summary)}"] if summary else []
        self._picture.markup = self._view.html(notes)
        self.update_picture()
        self._add.disabled = place is None
        self._add.button_style = "primary" if self._is_adding else ""

    def picture(self) -> str:
        return standalone(self._picture.markup)

    def _on_click(self, key: str) -> None:
        place, selected = self._view.place_at(key), self._view.selected
        if self._is_adding and place and selected and place != selected:
            self._edit(selected, place, is_added=True)
        else:
            self._view.selected, self._is_adding = place, self._is_adding and place == selected
            self._draw()

    def _on_drag(self, pressed: str, released: str) -> None:
        earlier, later = map(self._view.place_at, (pressed, released))
        if earlier and later:
            self._edit(earlier, later, is_added=True)

    def _begin_adding(self) -> None:
        self._is_adding = not self._is_adding
        self._draw("Now click the instruction that must come after it." * self._is_adding)

    def _edit(self, earlier: Place, later: Place, *, is_added: bool) -> None:
        self._is_adding, old = False, self._view
        edit = self.group.with_control_edge if is_added else self.group.without_control_edge
        try:
            group = edit(earlier, later)
        except HloError as error:
            self._draw(f"✗ {error}")
            return
        note = f"{'Added' if is_added else 'Removed'} {earlier.name} → {later.name}"
        note += f" on device {group.device(later)}."
        reachability = old.reachability
        try:
            if reachability:
                changed = counted(
                    len(group.update_reachability(reachability, later)), "instruction"
                )
                note += f" That changed the reachability of {changed}."
        except DeadlockError:
            reachability = None
        self.step, self._evaluation = 0, None
        self._view = GroupView(group, reachability)
        self._view.revealed = [*old.revealed, earlier, later]
        self._view.selected = None if self._view.deadlock else later
        self._run.forget()
        self._replan(note)
        if is_added:  # So that Remove takes back this one.
            self._edges.value = earlier, later

    def _show_run(self, evaluation: Evaluation) -> str:
        self._evaluation = evaluation
        self._draw()
        return evaluation_html(evaluation)

    def __repr__(self) -> str:
        return f"<Explorer of {len(self.group.modules)} modules: visit {self.step}>"
