"""Where a user is in a trace, and the frame that the front end draws of it."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from functools import lru_cache, partial
from typing import Any

from hloexplorer.diffing.identity import earlier_name, later_name
from hloexplorer.errors import HloError
from hloexplorer.ir.module import Key
from hloexplorer.render.frame_parts import card, pane
from hloexplorer.render.graphs.details import node_details
from hloexplorer.render.graphs.highlights import Highlights, Mark, step_highlights
from hloexplorer.render.graphs.neighbourhood import WHOLE_UP_TO
from hloexplorer.render.graphs.scene import MAX_BOXES, Scene
from hloexplorer.render.graphs.spotlight import Spotlight
from hloexplorer.render.graphs.step_diff import StepDiff
from hloexplorer.render.graphs.text_diff import touched_lines
from hloexplorer.render.navigation.search import search
from hloexplorer.render.palette import FAMILIES, family
from hloexplorer.rewrite.graph import Graph, Node
from hloexplorer.rewrite.snapshots import SnapshotTrace
from hloexplorer.rewrite.trace import Step, Trace

_MOST_REVEALED = MAX_BOXES - 2 * WHOLE_UP_TO
_MOST_KEPT = 16
_MOST_FOLLOWED = 100_000
"""The instructions that a move may read, beyond those it shows, to keep up the selection."""
_OF_THE_STEP = ("matched", "removed", "new")


class View:
    """Step 0 shows the start module alone, and step n the module before and after rewrite n."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.step = 0
        self.selected = ""
        self.overlay: dict[Key, Mark] = {}
        """More marks for the module as it is now, until the next move."""
        self.overlay_before: dict[Key, Mark] = {}
        self.looks_at_overlays = False
        """Whether each side is drawn around its overlay, and not around the step's match."""
        self.hunk = 0
        """Which place to show, of those that a whole-module step changed."""
        self.radius: int | None = None
        self.is_cut_short = False
        """Whether an error stopped the passes."""
        self.spotlight: Spotlight | None = None
        """Drawn in place of the step, until the next move."""
        self._graph_at = trace.graphs()
        self._centre: tuple[str, str] | None = None
        self._toggled: frozenset[str] = frozenset()
        self._revealed: dict[str, list[str]] = {}
        self._step_diff_at = lru_cache(2)(partial(StepDiff, trace))
        self._kept: dict[object, dict[str, Any]] = {}
        passes = [step.pass_index for step in trace.steps]
        self._step_counts = Counter(passes)
        self._pass_starts = [n + 1 for n, p in enumerate(passes) if not n or p != passes[n - 1]]
        self._first_steps = {passes[n - 1]: n for n in reversed(self._pass_starts)}

    @property
    def graph(self) -> Graph:
        """The module as it is now. It changes under the caller when the view draws or moves."""
        return self._graph_at(self.step)

    @property
    def shown_step(self) -> Step | None:
        return self.trace.steps[self.step - 1] if self.step else None

    @property
    def step_diff(self) -> StepDiff | None:
        """The shown step's diff, if it is a whole pass."""
        return self._step_diff_at(self.step) if self.step and self._is_whole(self.step) else None

    def go_to(self, step: int) -> None:
        """Moves there. The selection follows an instruction that is renamed or replaced."""
        if self.selected:
            follow = self._later_selection if step > self.step else self._earlier_selection
            self.selected = follow(step)
        self.step = step
        self.show_hunk(0)
        self.clear_overlays()

    def _later_selection(self, step: int) -> str:
        name, steps = self.selected, self.trace.steps
        # A rule's step shows what it replaces, so the selection moves on one step later.
        crossed = [n for n in range(max(1, self.step), step + 1) if n < step or self._is_whole(n)]
        is_kept = all(steps[n - 1].keeps_names for n in crossed) and self._graph_at(step).find(name)
        if is_kept or self._is_too_far_to_follow(crossed):
            return name
        for number in crossed:
            is_done = number == self.step and self._is_whole(number) and self.has(name)
            name = name if is_done else later_name(self.trace, number, name) or name
        return name

    def _earlier_selection(self, step: int) -> str:
        name, graph, crossed = self.selected, self._graph_at(step), range(self.step, step, -1)
        if graph.find(name) or self._is_too_far_to_follow(crossed):
            return name
        for number in crossed:
            name = earlier_name(self.trace, number, name) or name
            if graph.find(name):
                break
        return name

    def _is_too_far_to_follow(self, crossed: Sequence[int]) -> bool:
        return (
            sum(map(self._is_whole, crossed)) * self.trace.before.instruction_count > _MOST_FOLLOWED
        )

    def show_hunk(self, hunk: int) -> None:
        self.hunk, self._centre, self._revealed, self.spotlight = hunk, None, {}, None

    def clear_overlays(self) -> None:
        self.overlay, self.overlay_before, self.looks_at_overlays = {}, {}, False

    def at(self, step: int) -> "View":
        """What a move there would show. This view stays where it is."""
        other = copy(self)
        other.go_to(step)
        return other

    def frames_ahead(self, steps: Sequence[int]) -> list[dict[str, Any]]:
        """Of the steps that are worth drawing on a guess. A whole-module step is too slow."""
        there = (step for step in steps if 0 < step <= len(self.trace.steps))
        return [self.at(step).frame() for step in there if not self._is_whole(step)]

    def next_pass_step(self) -> int:
        """The first later step that belongs to another pass, or else the last step."""
        later = self._pass_starts[bisect_right(self._pass_starts, self.step) :]
        return later[0] if later else len(self.trace.steps)

    def has(self, name: str) -> bool:
        return self.graph.find(name) is not None

    def node(self, name: str, computation: str) -> Node:
        home = self.graph.computations.get(computation)
        if not home or name not in home.nodes:
            raise HloError(f"{name} is not in the module after step {self.step:,}.")
        return home.nodes[name]

    def toggle(self, key: str) -> None:
        self._toggled ^= {key}

    def reveal(self, scope: str, names: Sequence[str]) -> None:
        self._revealed[scope] = [*self._revealed.get(scope, ()), *names][-_MOST_REVEALED:]

    def centre_on(self, name: str, computation: str = "") -> None:
        if not computation:
            computation = self.graph.node_named(name).computation.name
        self._centre, self.selected, self._revealed = (computation, name), name, {}
        self.spotlight = None

    def set_radius(self, radius: int | None) -> None:
        """Counted from the selected instruction, if there is one, and otherwise from the match."""
        self.radius, self.spotlight, self._revealed = radius, None, {}
        if self.has(self.selected):
            self.centre_on(self.selected)

    def show_only(self, spotlight: Spotlight | None) -> None:
        self.spotlight, self._revealed = spotlight, {}

    def search(self, query: str) -> dict[str, Any]:
        return search(self.graph, query)

    def scene(self) -> Scene:
        """The module as it is now, without a step's highlights."""
        graph = self.graph
        name, *centres = self._centre or ("",)
        computation = graph.computations.get(name, graph.entry)
        highlights = Highlights(self.overlay)
        return Scene(computation, centres, highlights, self._toggled, self._revealed, self.radius)

    def scenes(self) -> Iterator[tuple[str, Scene | str]]:
        """Each pane's title, and its scene or why it has none. A scene lasts until the next."""
        if light := self.spotlight:
            computation = self.graph.computations[light.computation]
            choices = (self._toggled, self._revealed)
            yield light.title, Scene(computation, light.names, light.highlights, *choices, radius=0)
        elif step := self.shown_step:
            yield from self._step_scenes(step)
        else:
            yield "Module", self.scene()

    def frame(self) -> dict[str, Any]:
        step, drawing = self.shown_step, self._drawing()
        selected = self.graph.find(self.selected)
        return {
            **drawing,
            "step": self.step,
            "total": len(self.trace.steps),
            "next_pass": self.next_pass_step(),
            "module": self.trace.before.name,
            "instructions": self.trace.before.instruction_count,
            "passes": [
                {
                    "name": name,
                    "summary": summary,
                    "pipeline": heading,
                    "count": self._step_counts[index],
                    "first": self._first_steps.get(index),
                    "active": step is not None and step.pass_index == index,
                }
                for index, (name, summary, heading) in enumerate(self._passes())
            ],
            "is_recorded": isinstance(self.trace, SnapshotTrace),
            "is_cut_short": self.is_cut_short,
            "radius": self.radius,
            "spotlight": self.spotlight and self.spotlight.summary,
            "selected": self.selected,
            "selected_details": selected and node_details(selected),
        }

    def _passes(self) -> list[tuple[str, str, str]]:
        """Gives each pass's name, summary and heading. Ours are listed even if they did nothing."""
        ours = [(each.name, each.summary, "") for each in self.trace.pipeline.passes]
        return ours or [(each.pass_name, each.note, each.heading) for each in self.trace.steps]

    def _drawing(self) -> dict[str, Any]:
        """The slow part of a frame. The latest few are kept, as they first appear."""
        if self._centre or self._revealed or self.overlay or self.spotlight:
            return self._draw()
        key = (self.step, self.hunk, self._toggled, self.radius)
        self._kept[key] = drawing = self._kept.pop(key, None) or self._draw()
        if len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]
        return drawing

    def _draw(self) -> dict[str, Any]:
        step, panes, lines = self.shown_step, list[dict[str, Any]](), []
        if step and self.spotlight:
            lines.append(touched_lines(self._graph_at(self.step - 1), step))
        for title, scene in self.scenes():
            if isinstance(scene, str):
                panes.append({"title": title, "message": scene})
            else:
                panes.append(pane(title, scene, self._focus(scene)))
            if step:  # While the graph is on this side of the step, since seeking can be slow.
                lines.append(touched_lines(self._graph_at(self.step - 1 + len(lines)), step))
        drawn = (node for each in panes for node in each.get("nodes", {}).values())
        drawn_families = {family(node["opcode"]) for node in drawn}
        return {
            "panes": panes,
            "card": step and card(step, self.step_diff, self.hunk, *lines),
            "families": [name for name in FAMILIES if name in drawn_families],
        }

    def _is_whole(self, number: int) -> bool:
        return self.trace.steps[number - 1].is_whole

    def _step_scenes(self, step: Step) -> Iterator[tuple[str, Scene | str]]:
        step_diff, shown_before = self.step_diff, list[str]()
        both = (
            [step_diff.highlights(n, self.hunk) for n in (0, 1)]
            if step_diff
            else step_highlights(step)
        )
        for side, (title, highlights) in enumerate(zip(("Before", "After"), both, strict=True)):
            graph = self._graph_at(self.step - 1 + side)
            overlay = (self.overlay_before, self.overlay)[side]
            if self.looks_at_overlays and overlay and not self._centre:
                name, *centres = next(iter(overlay))[0], *(each for _, each in overlay)
            elif step_diff:
                name, *centres = step_diff.centres(side, self.hunk, self._centre)
            else:
                marked = (each for home, each in highlights.marks if home == step.computation)
                name, *centres = self._centre or (step.computation, *marked, step.root)
            if name not in graph.computations:
                yield title, f"There is no computation {name} here."
                continue
            if name != step.computation and not step_diff:
                highlights = Highlights()
            highlights.lay_over(overlay)
            # Starting from what the other side shows keeps the two pictures alike.
            also = shown_before if self.radius is None else []
            choices = (self._toggled, self._revealed, self.radius)
            scene = Scene(graph.computations[name], centres, highlights, *choices, also=also)
            shown_before = [node.name for node in scene.shown]
            shown_before = step_diff.shown_after(name, shown_before) if step_diff else shown_before
            yield title, scene

    def _focus(self, scene: Scene) -> list[str]:
        """The keys of the boxes to bring into view."""
        if self.spotlight:
            names = self.spotlight.names[:1]
        elif self._centre and not self.step_diff:
            return ["/".join(self._centre)]
        elif not self.looks_at_overlays and (made := _new_and_open(scene)):
            return [b.key for b in scene.boxes if f"{b.key}/".startswith(f"{made}/")]
        elif self.step_diff or self.looks_at_overlays:
            names = list(scene.centres)
        else:
            return [b.key for b in scene.boxes if b.mark and b.mark.state in _OF_THE_STEP]
        return [f"{scene.computation.name}/{name}" for name in names]


def _new_and_open(scene: Scene) -> str | None:
    """The key of a fusion or call that the step made, where the scene is centred."""
    made = (b for b in scene.boxes if b.is_open and b.mark and b.mark.state == "new")
    return next((b.key for b in made if b.node.name in scene.centres), None)
