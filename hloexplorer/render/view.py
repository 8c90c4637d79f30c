"""Where a user is in a trace, and the frame that the front end draws of it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from hloexplorer.render.details import node_details
from hloexplorer.render.dot import scene_svg
from hloexplorer.render.highlights import Highlights, Mark, step_highlights
from hloexplorer.render.neighbourhood import WHOLE_UP_TO
from hloexplorer.render.palette import FAMILIES, family
from hloexplorer.render.scene import MAX_BOXES, Scene
from hloexplorer.render.text_diff import diff_lines, touched_lines
from hloexplorer.rewrite.graph import by_position
from hloexplorer.rewrite.trace import Replay, Step, Trace

_MOST_RESULTS = 40
_MOST_CENTRES = 12
_MOST_REVEALED = MAX_BOXES - 2 * WHOLE_UP_TO


class View:
    """Step 0 shows the start module alone, and step n the module before and after rewrite n."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.step = 0
        self.selected = ""
        self.overlay: dict[tuple[str, str], Mark] = {}
        """More marks for the module as it is now, until the next move."""
        self._replay = Replay(trace.before, trace.steps)
        self._centre: tuple[str, str] | None = None
        self._toggled: set[str] = set()
        self._revealed: dict[str, list[str]] = {}
        self._step_counts = Counter(step.pass_index for step in trace.steps)
        self._first_steps = {s.pass_index: n + 1 for n, s in reversed(list(enumerate(trace.steps)))}

    def go_to(self, step: int) -> None:
        """Moves there. If the selected instruction is replaced on the way, so is the selection."""
        steps = self.trace.steps
        for passed in steps[max(0, self.step - 1) : max(0, step - 1)]:
            if passed.replacement and passed.replacement[0] == self.selected:
                self.selected = passed.replacement[1]
        graph = self._replay.seek(step)
        for undone in reversed(steps[step : self.step]):
            was_made = undone.replacement and undone.replacement[1] == self.selected
            if undone.replacement and was_made and not graph.find(self.selected):
                self.selected = undone.replacement[0]
        self.step, self._centre, self._revealed, self.overlay = step, None, {}, {}

    def next_pass_step(self) -> int:
        """The first later step that belongs to another pass, or else the last step."""
        steps = self.trace.steps
        current = steps[self.step - 1].pass_index if self.step else None
        later = (n + 1 for n in range(self.step, len(steps)) if steps[n].pass_index != current)
        return next(later, len(steps))

    def has(self, name: str) -> bool:
        return self._replay.seek(self.step).find(name) is not None

    def toggle(self, key: str) -> None:
        self._toggled ^= {key}

    def reveal(self, scope: str, names: Sequence[str]) -> None:
        self._revealed[scope] = [*self._revealed.get(scope, ()), *names][-_MOST_REVEALED:]

    def centre_on(self, name: str, computation: str = "") -> None:
        graph = self._replay.seek(self.step)
        if not computation:
            computation = graph.node_named(name).computation.name
        self._centre, self.selected, self._revealed = (computation, name), name, {}

    def search(self, query: str) -> dict[str, Any]:
        """The instructions whose name or opcode holds the query, exact matches first."""
        wanted = query.strip().lstrip("%").lower()
        graph = self._replay.seek(self.step)
        nodes = (node for each in graph.computations.values() for node in each.nodes.values())
        found = [node for node in nodes if wanted in node.name.lower() or wanted in node.opcode]
        found.sort(
            key=lambda n: (
                n.name.lower() != wanted,
                n.opcode != wanted,
                n.computation is not graph.entry,
                *by_position(n),
            )
        )
        results = [
            {"name": n.name, "opcode": n.opcode, "computation": n.computation.name}
            for n in found[:_MOST_RESULTS]
        ]
        return {"query": query, "total": len(found), "results": results}

    def scene(self) -> Scene:
        """The module as it is now, without a step's highlights."""
        graph = self._replay.seek(self.step)
        computation = graph.computations[self._centre[0]] if self._centre else graph.entry
        centres = self._centre[1:] if self._centre else ()
        return Scene(computation, centres, Highlights(self.overlay), self._toggled, self._revealed)

    def frame(self) -> dict[str, Any]:
        step = self.trace.steps[self.step - 1] if self.step else None
        if step:
            panes, card = self._step_panes(step)
        else:
            panes, card = [self._pane("Module", self.scene())], None
        selected = self._replay.seek(self.step).find(self.selected)
        drawn = (node for pane in panes for node in pane.get("nodes", {}).values())
        drawn_families = {family(node["opcode"]) for node in drawn}
        return {
            "step": self.step,
            "total": len(self.trace.steps),
            "module": self.trace.before.name,
            "instructions": self.trace.before.instruction_count,
            "passes": [
                {
                    "name": each.name,
                    "summary": each.summary,
                    "count": self._step_counts[index],
                    "first": self._first_steps.get(index),
                    "active": step is not None and step.pass_index == index,
                }
                for index, each in enumerate(self.trace.pipeline.passes)
            ],
            "card": card,
            "families": [name for name in FAMILIES if name in drawn_families],
            "panes": panes,
            "selected": self.selected,
            "selected_details": selected and node_details(selected),
        }

    def _step_panes(self, step: Step) -> tuple[list[dict[str, Any]], dict[str, Any]]:
        panes, lines = [], []
        shown_before: list[str] = []
        sides = zip(("Before", "After"), step_highlights(step), strict=True)
        for applied, (title, highlights) in enumerate(sides, self.step - 1):
            graph = self._replay.seek(applied)
            lines.append(touched_lines(graph, step))
            is_opaque = self.trace.pipeline.passes[step.pass_index].is_opaque
            home = graph.entry.name if is_opaque else step.computation
            marked = [name for where, name in highlights.marks if where == home]
            marked = marked[:_MOST_CENTRES] if is_opaque else marked
            name, *centres = self._centre or (home, *marked, step.root)
            if name not in graph.computations:
                panes.append({"title": title, "message": f"There is no computation {name} here."})
                continue
            if name != home and not is_opaque:
                highlights = Highlights()
            if applied == self.step:
                highlights.marks = self.overlay | highlights.marks
            # Starting from what the other side shows keeps the two pictures alike.
            centres += shown_before
            scene = Scene(
                graph.computations[name], centres, highlights, self._toggled, self._revealed
            )
            shown_before = [node.name for node in scene.shown]
            panes.append(self._pane(title, scene))
        card = {
            "pass": step.pass_name,
            "rule": step.rule_name,
            "formula": step.rule.formula,
            "explanation": step.rule.explanation,
            "exact": step.rule.exact,
            "source": "" if is_opaque else step.rule.source,
            "facts": [*step.facts.items(), *[("Order", "picked by you")] * step.is_picked],
            "diff": diff_lines(*lines),
        }
        return panes, card

    def _pane(self, title: str, scene: Scene) -> dict[str, Any]:
        computation = scene.computation
        if self._centre:
            focus = ["/".join(self._centre)]
        else:
            focus = [box.key for box in scene.boxes if box.mark and box.mark.state != "near"]
        is_partial = len(scene.shown) < len(computation.nodes)
        caller = next(iter(computation.callers), None)
        return {
            "title": title,
            "computation": computation.name,
            "caller": caller and {"name": caller.name, "computation": caller.computation.name},
            "shown": len(scene.shown),
            "size": len(computation.nodes),
            "svg": scene_svg(scene),
            "focus": focus or [f"{computation.name}/{computation.root_name}"] * is_partial,
            "nodes": {b.key: {**node_details(b.node), "open": b.is_open} for b in scene.boxes},
            "stubs": {s.key: {"scope": s.scope, "names": s.next_names} for s in scene.stubs},
        }
