"""What a user has asked to see of a module group, and the picture and sentences that answer."""

from collections.abc import Iterable
from functools import cached_property
from itertools import chain, islice

from hloexplorer.group.module_group import ModuleGroup
from hloexplorer.group.places import Place
from hloexplorer.group.reachability import Reachability
from hloexplorer.group.visit import DeadlockError, States
from hloexplorer.ir.order import post_order
from hloexplorer.render.diagrams.drawing import sentences
from hloexplorer.render.diagrams.lane_layout import lane_items
from hloexplorer.render.diagrams.lanes import LanePicture, place_key
from hloexplorer.render.graphs.highlights import Mark
from hloexplorer.units import counted, shortened

_WHOLE_UP_TO, _MOST_SHOWN, _REVEALED_PER_CLICK = 40, 1500, 20
_NAMES_LISTED = 8


class GroupView:
    def __init__(self, group: ModuleGroup, reachability: Reachability | None = None) -> None:
        """`reachability` is the group's own, if that is at hand."""
        self.group = group
        self.selected: Place | None = None
        self.step = 0
        """How many instruction groups of the topological visit have been visited."""
        self.revealed: list[Place] = []
        self.deadlock: DeadlockError | None = None
        self._hidden: dict[str, tuple[Place, ...]] = {}
        try:
            self.reachability: Reachability | None = reachability or group.reachability()
        except DeadlockError as error:
            self.reachability, self.deadlock = None, error
        self.plan_visit(send_recv_as_one_group=False)

    def plan_visit(self, *, send_recv_as_one_group: bool) -> None:
        self.visit: list[tuple[Place, ...]] = []
        self._visit_end = "The visit is complete."
        states: States = {}
        try:
            entries = [(n, each.entry_name) for n, each in enumerate(self.group.modules)]
            roots = map(self.group.root_instructions, (entries, None))
            for root in chain(*roots, self.group.places.instructions):
                self.group.visit_topological_order(
                    root,
                    lambda _, members: self.visit.append(members),
                    states,
                    send_recv_as_one_group=send_recv_as_one_group,
                )
        except DeadlockError as error:
            self._visit_end = f"The visit ends here. {error.sentence}"
        self.step = min(self.step, len(self.visit))

    @cached_property
    def _ranks(self) -> dict[Place, int]:
        """The length of the longest chain that each waits for. With a cycle, the text's order."""
        ranks: dict[Place, int] = {}
        earlier = self.group.dependencies.predecessors
        for place in () if self.deadlock else post_order(self.group.places.instructions, earlier):
            ranks[place] = 1 + max((ranks.get(each, 0) for each in earlier(place)), default=0)
        return ranks

    def place_at(self, key: str) -> Place | None:
        """What a click on the picture chose. One on a run of hidden instructions shows them."""
        if key in self._hidden:
            self.revealed += self._hidden[key][:_REVEALED_PER_CLICK]
            return self.selected
        return next((p for p in self.group.places.instructions if place_key(p) == key), None)

    def html(self, notes: Iterable[str] = ()) -> str:
        marks, told = self._marks()
        lanes = lane_items(self.group, self._shown(), self._ranks)
        runs = (item.places for items in lanes.values() for item in items if item.kind == "more")
        self._hidden = {f"more:{place_key(run[0])}": run for run in runs}
        cycle = self.deadlock.cycle if self.deadlock else ()
        focus = self.selected or next(iter(self._current() or cycle), None)
        picture = LanePicture(self.group, lanes).html(marks, cycle, focus)
        headline = sentences([self._headline()], is_bad=bool(self.deadlock))
        return headline + picture + sentences([*notes, *told])

    def _headline(self) -> str:
        if self.deadlock:
            return self.deadlock.sentence
        group = self.group
        counts = (
            counted(len(group.modules), "module"),
            counted(len(group.channels), "channel"),
            counted(len(group.companion_sets), "companion set"),
        )
        return f"✓ No deadlock among {', '.join(counts[:2])} and {counts[2]}."

    def _current(self) -> tuple[Place, ...]:
        return self.visit[self.step - 1] if self.step else ()

    def _shown(self) -> set[Place]:
        """A small module whole. Of a large one, what communicates and what was asked about."""
        group, selected = self.group, [self.selected] if self.selected else []
        small = {
            n for n, each in enumerate(group.modules) if each.instruction_count <= _WHOLE_UP_TO
        }
        wanted = chain(
            selected,
            self._current(),
            self.revealed[::-1],
            *map(group.global_predecessors, selected),
            *map(group.global_successors, selected),
            self.deadlock.cycle if self.deadlock else (),
            *group.companion_sets,
            *group.channels.values(),
            *group.all_reduces.values(),
            (place for place in group.places.instructions if place.module in small),
        )
        shown = set(islice(wanted, _MOST_SHOWN))
        return shown | {up.caller for place in shown for up in group.places.nesting(place) or ()}

    def _marks(self) -> tuple[dict[Place, Mark], list[str]]:
        if self.selected:
            return self._around(self.selected)
        if self.step:
            return self._visited_so_far()
        cycle = self.deadlock.cycle if self.deadlock else ()
        hint = (
            "An arrow leads to what must come later: from a recv to its send (dashed), and from "
            "that to the recv-done. Click an instruction to see what it waits for."
        )
        return dict.fromkeys(cycle, Mark("in the cycle", "removed")), [hint]

    def _visited_so_far(self) -> tuple[dict[Place, Mark], list[str]]:
        marks = dict.fromkeys(self.group.places.instructions, Mark("", "faint"))
        for number, members in enumerate(self.visit[: self.step], 1):
            marks |= dict.fromkeys(members, Mark(f"visit {number}", ""))
        current = self._current()
        marks |= dict.fromkeys(current, Mark(f"visit {self.step}, now", "matched"))
        together = ", as one group" * (len(current) > 1)
        told = f"Visit {self.step:,} of {len(self.visit):,}: {self._listed(current)}{together}."
        return marks, [told, self._visit_end * (self.step == len(self.visit))]

    def _around(self, place: Place) -> tuple[dict[Place, Mark], list[str]]:
        earlier, later = self.group.dependencies.predecessors, self.group.dependencies.successors
        if self.reachability:
            before, after = self.reachability.before(place), self.reachability.after(place)
        else:  # A cycle has no map.
            before, after = (set(post_order([place], way)) - {place} for way in (earlier, later))
        marks = dict.fromkeys(self.group.places.instructions, Mark("", "faint"))
        marks |= dict.fromkeys(before, Mark("it waits for this", "matched"))
        marks |= dict.fromkeys(after, Mark("waits for it", "new"))
        marks |= dict.fromkeys(before & after, Mark("each waits for the other", "removed"))
        marks |= dict.fromkeys(self.group.dependencies.group_of(place), Mark("as one", "chosen"))
        marks[place] = Mark("selected", "chosen")
        return marks, [
            shortened(str(self.group.places.instructions[place]), 300),
            f"It waits for {self._counted(before, earlier(place))}.",
            f"It is awaited by {self._counted(after, later(place))}.",
        ]

    def _counted(self, places: set[Place], nearest: list[Place]) -> str:
        if not places:
            return "nothing"
        devices = counted(len(set(map(self.group.places.device, places))), "device")
        return (
            f"{counted(len(places), 'instruction')} on {devices}. Directly: {self._listed(nearest)}"
        )

    def _listed(self, places: Iterable[Place]) -> str:
        names = [f"{each.name} on device {self.group.places.device(each)}" for each in places]
        return ", ".join(names[:_NAMES_LISTED]) + ", …" * (len(names) > _NAMES_LISTED)
