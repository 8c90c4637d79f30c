"""The added, removed and changed instructions between two modules."""

from collections import Counter
from typing import NamedTuple

from hloexplorer.diffing.labels import callees, traits
from hloexplorer.diffing.matching import Matching
from hloexplorer.ir.garbage import rare_collections
from hloexplorer.ir.module import Computation, Key, Module
from hloexplorer.rewrite.graph import Graph, Node

_LINES_SHOWN = 25


class Named(NamedTuple):
    computation: str
    name: str
    opcode: str


class Changed(NamedTuple):
    before: Named
    after: Named
    what: tuple[str, ...]
    """Such as "operands", "layout" or an attribute's name."""


class Diff:
    """False if the structure is the same. Metadata, the header and a schedule do not count."""

    @rare_collections()
    def __init__(self, before: Module, after: Module) -> None:
        self.before, self.after = before, after
        old, new = Graph(before), Graph(after)
        matching = Matching(old, new)
        partners = matching.partners
        old_nodes, new_nodes = (
            [g.computations[c.name].nodes[n] for c in _entry_first(m) for n in c.instructions]
            for g, m in ((old, before), (new, after))
        )
        self.removed = tuple(_named(node) for node in old_nodes if node not in partners)
        self.added = tuple(_named(node) for node in new_nodes if node not in partners)
        pairs = [(node, partners[node]) for node in old_nodes if node in partners]
        self.changed = tuple(
            Changed(_named(a), _named(b), what)
            for a, b in pairs
            if (what := _differences(a, b, matching))
        )
        self.partners: dict[Key, Key] = {_named(a)[:2]: _named(b)[:2] for a, b in pairs}

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed)

    @property
    def summary(self) -> str:
        parts = {"added": self.added, "removed": self.removed, "changed": self.changed}
        counts = ", ".join(f"{len(some):,} {word}" for word, some in parts.items() if some)
        return counts or "the same structure"

    @property
    def opcode_balance(self) -> str:
        """As in "+2 fusion, −3 add"."""
        balance = Counter(each.opcode for each in self.added)
        balance.subtract(each.opcode for each in self.removed)
        largest = sorted(balance.items(), key=lambda item: (-abs(item[1]), item[0]))
        return ", ".join(
            f"{n:+,} {opcode}".replace("-", "−", n < 0) for opcode, n in largest[:8] if n
        )

    def __repr__(self) -> str:
        kinds = (
            [f"- {each.name} ({each.opcode})" for each in self.removed],
            [f"+ {each.name} ({each.opcode})" for each in self.added],
            [f"~ {a.name} → {b.name}: {', '.join(what)}" for a, b, what in self.changed],
        )
        lines = [f"{self.before.name} → {self.after.name}: {self.summary}"]
        for kind in kinds:
            more = len(kind) - _LINES_SHOWN
            lines += [*kind[:_LINES_SHOWN], *[f"  and {more:,} more"] * (more > 0)]
        return "\n".join(lines)


def _entry_first(module: Module) -> list[Computation]:
    return sorted(module.computations.values(), key=lambda each: each is not module.entry)


def _named(node: Node) -> Named:
    return Named(node.computation.name, node.name, node.opcode)


def _differences(a: Node, b: Node, matching: Matching) -> tuple[str, ...]:
    partner, what = matching.partners.get, []
    if matching.own(a) != matching.own(b):
        ours, theirs = traits(a), traits(b)
        what = [key for key in {**ours, **theirs} if ours.get(key) != theirs.get(key)]
    if "shape" in what and "layout" in what:
        what.remove("layout")
    checks = {
        "operands": list(map(partner, a.operands)) == b.operands,
        "control edges": set(map(partner, a.control_predecessors)) == set(b.control_predecessors),
        "what it calls": a.opcode in ("call", "conditional", "while")
        or list(map(matching.body, callees(a))) == list(map(matching.body, callees(b))),
        "being the root": a.is_root == b.is_root,
    }
    return (*what, *(word for word, is_same in checks.items() if not is_same))
