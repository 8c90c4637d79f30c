"""Walking back from outputs that differ to the first instruction that does."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from hloexplorer.diffing.diff import Diff
from hloexplorer.diffing.labels import callees, do_the_same
from hloexplorer.rewrite.graph import Graph, Node
from hloexplorer.rewrite.trace import Step
from hloexplorer.xla.jobs.inspecting import Fingerprints

Pair: TypeAlias = tuple[Node, Node]
_ONLY_MOVE = {"bitcast", "broadcast", "convert", "copy", "reshape", "slice", "transpose"}


class Origin(NamedTuple):
    before: Node
    after: Node
    turn: int
    """Which of the instruction's runs first differs, as in a loop."""
    device: int


class Walk:
    def __init__(self, diff: Diff, before: Fingerprints, after: Fingerprints) -> None:
        self._diff, self._prints = diff, (before, after)
        self._old, self._new = Graph(diff.before), Graph(diff.after)
        self._changed = {each.before[:2] for each in diff.changed}

    def origin(self, step: Step) -> Origin | None:
        if step.replacement:
            old, new = (
                g.computations[step.computation].nodes.get(n)
                for g, n in zip((self._old, self._new), step.replacement, strict=True)
            )
            if old and new and (found := self._differs((old, new))):
                return found
        starts = (*self._untouched_pairs(), (self._old.entry.root, self._new.entry.root))
        found = next(filter(None, map(self._differs, starts)), None)
        while found and (earlier := self._cause_of(found)):
            found = earlier
        return found

    def _untouched_pairs(self) -> Iterator[Pair]:
        """One that differs lies below a real change, and the first lies below the first."""
        for node in self._old.entry.in_text_order():
            if (partner := self._partner(node)) and self._plays_the_same_part(node, partner):
                yield node, partner

    def _partner(self, node: Node) -> Node | None:
        key = self._diff.partners.get(node.key)
        return self._new.computations[key[0]].nodes[key[1]] if key else None

    def _plays_the_same_part(self, a: Node, b: Node) -> bool:
        """A diff goes by looks. In `x * 3 * 7` the first multiply looks like that of `x * 21`, and
        in `x / 3` the broadcast of 3 looks like that of a third, but their users give them away."""
        if self._partner(a) is not b or a.key in self._changed or a.opcode in _ONLY_MOVE:
            return False
        users = {self._partner(user): indices for user, indices in a.users.items()}
        return users == b.users and self._changed.isdisjoint(user.key for user in a.users)

    def _differs(self, pair: Pair) -> Origin | None:
        if not pair[0].shape.compatible(pair[1].shape):
            return None
        sides = (prints.get(n.key, ()) for prints, n in zip(self._prints, pair, strict=True))
        moments = (
            (turn, device)
            for device, both in enumerate(zip(*sides, strict=False))
            for turn, (a, b) in enumerate(zip(*both, strict=False))
            if a != b
        )
        first = min(moments, default=None)
        return Origin(*pair, *first) if first else None

    def _cause_of(self, found: Origin) -> Origin | None:
        """If both sides do the same op, the difference came in through an operand or a callee."""
        a, b = found.before, found.after
        if not do_the_same(a.instruction, b.instruction):
            return None
        edges = list(zip(a.operands, b.operands, strict=False))
        operands = [each for each in map(self._differs, edges) if each and each.turn <= found.turn]
        # Where several differ, as in a regrouped sum, they need not stand for one another.
        if len({each[:2] for each in operands}) > 1 and a.opcode != "tuple":
            operands = [each for each in operands if self._plays_the_same_part(*each[:2])]
            if not operands:
                return None
        rewired = any(self._partner(x) is not y for x, y in edges)
        roots = [(x.root, y.root) for x, y in zip(callees(a), callees(b), strict=False)]
        inside = [] if rewired else filter(None, map(self._differs, roots))
        return min(
            operands or inside, key=lambda each: (each.turn, each.before.position), default=None
        )
