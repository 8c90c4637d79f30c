"""Walking back from outputs that differ to the first instruction that does."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from hloexplorer.ir.module import Key
from hloexplorer.rewrite.diffing.diff import Diff
from hloexplorer.rewrite.diffing.labels import callees, traits
from hloexplorer.rewrite.graph import Graph, Node
from hloexplorer.rewrite.trace import Step
from hloexplorer.xla.inspection import Fingerprints

Pair: TypeAlias = tuple[Node, Node]
_ONLY_MOVE = {"bitcast", "broadcast", "convert", "copy", "reshape", "slice", "transpose"}
_NO_BEARING_ON_VALUES = dict.fromkeys(
    ("layout", "backend_config", "sharding", "frontend_attributes")
)


class Origin(NamedTuple):
    before: Node
    after: Node
    turn: int
    """Which of the instruction's runs first differs, as in a loop."""
    device: int


def key_of(node: Node) -> Key:
    return node.computation.name, node.name


class Walk:
    def __init__(self, diff: Diff, before: Fingerprints, after: Fingerprints) -> None:
        self._diff, self._prints = diff, (before, after)
        self._old, self._new = Graph(diff.before), Graph(diff.after)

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
        """One that differs lies below a real change, and the first lies below the first. A mere
        broadcast does not count: that of 3 in `x / 3` becomes that of a third."""
        changed = {each.before[:2] for each in self._diff.changed}
        for node in self._old.entry.in_text_order():
            partner = self._diff.partners.get(key_of(node))
            if partner and key_of(node) not in changed and node.opcode not in _ONLY_MOVE:
                yield node, self._new.computations[partner[0]].nodes[partner[1]]

    def _differs(self, pair: Pair) -> Origin | None:
        if not pair[0].shape.compatible(pair[1].shape):
            return None
        sides = (prints.get(key_of(n), ()) for prints, n in zip(self._prints, pair, strict=True))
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
        if traits(a) | _NO_BEARING_ON_VALUES != traits(b) | _NO_BEARING_ON_VALUES:
            return None
        edges = list(zip(a.operands, b.operands, strict=False))
        rewired = {(x, y) for x, y in edges if self._diff.partners.get(key_of(x)) != key_of(y)}
        # With two operands swapped for others, as in a regrouped sum, they need not correspond.
        if len(rewired) > 1 and a.opcode != "tuple":
            return None
        operands = [each for each in map(self._differs, edges) if each and each.turn <= found.turn]
        roots = [(x.root, y.root) for x, y in zip(callees(a), callees(b), strict=False)]
        inside = [] if rewired else filter(None, map(self._differs, roots))
        return min(
            operands or inside, key=lambda each: (each.turn, each.before.position), default=None
        )
