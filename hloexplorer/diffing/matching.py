"""Pairing the instructions of two modules: the surest pairs first, and then outwards from those."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeAlias

from hloexplorer.diffing.labels import Labels, callees
from hloexplorer.rewrite.graph import Graph, LiveComputation, Node

Key: TypeAlias = Callable[[Node], Hashable]


class Matching:
    def __init__(self, old: Graph, new: Graph) -> None:
        self.partners: dict[Node, Node] = {}
        """Both ways."""
        self._labels = {old: Labels(old), new: Labels(new)}
        self._paired: set[LiveComputation] = set()
        self._pair_from(old.entry, new.entry)
        # What is left is called by nothing, or by instructions that have no partner.
        left = defaultdict(list)
        for computation in new.callees_first():
            left[self.body(computation)].append(computation)
        for computation in reversed(old.callees_first()):
            twins = left[self.body(computation)]
            while twins and computation not in self._paired:
                self._pair_from(computation, twins.pop())

    def body(self, computation: LiveComputation) -> int:
        return self._labels[computation.graph].bodies[computation]

    def own(self, node: Node) -> int:
        return self._labels[node.computation.graph].own[node]

    def _pair_from(self, first_old: LiveComputation, first_new: LiveComputation) -> None:
        pending = deque([(first_old, first_new)])
        while pending:
            old, new = pending.popleft()
            if self._paired.isdisjoint((old, new)):
                self._paired.update((old, new))
                for a, b in self._pair_instructions(old, new):
                    pending += zip(callees(a), callees(b), strict=False)

    def _pair_instructions(
        self, old: LiveComputation, new: LiveComputation
    ) -> list[tuple[Node, Node]]:
        ours, theirs = self._labels[old.graph], self._labels[new.graph]
        sides = ours.order[old][::-1], theirs.order[new][::-1]

        def in_context(node: Node) -> int:
            return (ours if node.computation is old else theirs).in_context[node]

        def with_inputs(node: Node) -> int:
            return (ours if node.computation is old else theirs).with_inputs[node]

        def pairs() -> list[tuple[Node, Node]]:
            return [(node, self.partners[node]) for node in sides[0] if node in self.partners]

        self._pair_twins(*sides, in_context)
        self._pair_unique(*sides, with_inputs)
        for key in (self.own, _opcode_and_size, _opcode):
            if any(all(map(self.partners.__contains__, side)) for side in sides):
                break
            if key(old.root) == key(new.root):
                self._pair(old.root, new.root)
            self._spread(pairs(), key)
            self._spread(self._pair_unique(*sides, self.own), key)
            self._spread(pairs(), key, leaps=True)
        self._pair_twins(*sides, with_inputs)
        return pairs()

    def _pair(self, a: Node, b: Node) -> bool:
        is_free = a not in self.partners and b not in self.partners
        if is_free:
            self.partners[a], self.partners[b] = b, a
        return is_free

    def _free_by(self, nodes: Iterable[Node], key: Key) -> dict[Hashable, deque[Node]]:
        groups: defaultdict[Hashable, deque[Node]] = defaultdict(deque)
        for node in nodes:
            if node not in self.partners:
                groups[key(node)].append(node)
        return groups

    def _pair_unique(
        self, old: Iterable[Node], new: Iterable[Node], key: Key
    ) -> list[tuple[Node, Node]]:
        ours, theirs = self._free_by(old, key), self._free_by(new, key)
        alone = (k for k, nodes in ours.items() if len(nodes) == 1 == len(theirs.get(k, ())))
        found = [(ours[k][0], theirs[k][0]) for k in alone]
        return [pair for pair in found if self._pair(*pair)]

    def _pair_twins(self, old: list[Node], new: list[Node], key: Key) -> None:
        """Where several are alike, any will do, so long as their operands follow them."""
        theirs = self._free_by(new, key)
        for node in old:
            twins = theirs.get(key(node), deque())
            while twins and node not in self.partners:
                stack = [(node, twins.popleft())]
                while stack:
                    a, b = stack.pop()
                    if key(a) == key(b) and self._pair(a, b):
                        stack += zip(a.operands, b.operands, strict=True)

    def _spread(self, pairs: Iterable[tuple[Node, Node]], key: Key, *, leaps: bool = False) -> None:
        def has_a_free_neighbour(node: Node) -> bool:
            return not all(map(self.partners.__contains__, (*node.operands, *node.users)))

        pending = deque(pair for pair in pairs if has_a_free_neighbour(pair[0]))
        while pending:
            a, b = pending.popleft()
            pending += self._neighbours(a, b, key)
            pending += self._beyond_a_change(a, b) if leaps else ()

    def _beyond_a_change(self, a: Node, b: Node) -> Iterator[tuple[Node, Node]]:
        """Past an operand that was replaced, put in or taken out, the two may be alike again."""
        for x, y in zip(a.operands, b.operands, strict=False):
            if x not in self.partners and y not in self.partners:
                replaced = zip(x.operands, y.operands, strict=False)
                skipped = [(x, each) for each in y.operands] + [(each, y) for each in x.operands]
                for pair in (*replaced, *skipped):
                    if self.own(pair[0]) == self.own(pair[1]) and self._pair(*pair):
                        yield pair

    def _neighbours(self, a: Node, b: Node, key: Key) -> Iterator[tuple[Node, Node]]:
        for x, y in zip(a.operands, b.operands, strict=False):
            if key(x) == key(y) and self._pair(x, y):
                yield x, y

        def with_operands(user: Node) -> Hashable:
            known = (
                id(each) + id(self.partners[each])
                for each in user.operands
                if each in self.partners
            )
            return key(user), *known

        yield from self._pair_unique(a.users, b.users, with_operands)
        if len(a.users) == 1 == len(b.users):
            yield from self._pair_unique(a.users, b.users, key)


def _opcode(node: Node) -> str:
    return node.opcode


def _opcode_and_size(node: Node) -> Hashable:
    return node.opcode, node.shape.dims
