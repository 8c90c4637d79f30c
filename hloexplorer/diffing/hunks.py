"""A diff as separate places, each small enough to look at."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from hloexplorer.diffing.diff import Changed, Diff, Named
from hloexplorer.ir.module import Computation
from hloexplorer.ir.order import post_order

_End: TypeAlias = tuple[int, Named]
"""An instruction, after its side: 0 for before and 1 for after."""


class Hunk(NamedTuple):
    before: list[Named]
    after: list[Named]
    """On each side they are in one computation, and in its order."""
    words: str


def hunks(diff: Diff) -> list[Hunk]:
    """Changes that touch are one hunk. First come the entry's, and those that add or remove."""
    changed = {each.before: each for each in diff.changed}
    members = (
        [*diff.removed, *changed],
        [*diff.added, *(each.after for each in diff.changed)],
    )
    ranks: dict[_End, tuple[bool, int]] = {}
    ties = [((0, each.before), (1, each.after)) for each in diff.changed]
    kept = {end for pair in ties for end in pair}
    for side, module in enumerate((diff.before, diff.after)):
        marked = {each[:2]: (side, each) for each in members[side]}
        for home in module.computations.values():
            here = {
                name: marked[home.name, name]
                for name in home.instructions
                if (home.name, name) in marked
            }
            ranks |= {end: (home is not module.entry, n) for n, end in enumerate(here.values())}
            ties += ((here[a], here[b]) for a, b in _edges_among(here, home))
    links = defaultdict(list)
    for a, b in ties:
        links[a].append(b)
        links[b].append(a)
    found, seen = [], set[_End]()
    for start in sorted(ranks, key=lambda end: (ranks[end][0], end in kept, ranks[end][1])):
        if start not in seen:
            joined = sorted(post_order([start], links.__getitem__), key=ranks.__getitem__)
            seen.update(joined)
            before, after = ([each for n, each in joined if n == side] for side in (0, 1))
            found.append(Hunk(before, after, _words(before, after, changed)))
    return found


def _edges_among(names: Collection[str], home: Computation) -> Iterator[tuple[str, str]]:
    """A constant that many share would tie every hunk to every other, so it has one edge."""
    tied = set()
    for user in names:
        for name in home.instructions[user].operands:
            operand = home.instructions[name]
            source = (
                home.instructions[operand.operands[0]] if operand.opcode == "broadcast" else operand
            )
            if name in names and name not in tied:
                tied |= {name} if source.opcode == "constant" else set()
                yield name, user


def _words(before: list[Named], after: list[Named], changed: Mapping[Named, Changed]) -> str:
    altered = [changed[each] for each in before if each in changed]
    kept = {end for each in altered for end in (each.before, each.after)}
    sides = (("+", after), ("−", before))
    parts = [_counted(sign, [n for n in some if n not in kept]) for sign, some in sides]
    what = ", ".join(dict.fromkeys(word for each in altered for word in each.what))
    return "  ".join(filter(None, parts)) or f"changed: {what}"


def _counted(sign: str, instructions: list[Named]) -> str:
    counts = Counter(each.opcode for each in instructions).most_common()
    return " ".join(f"{sign}{count} {opcode}" for opcode, count in counts[:4]) + " …" * (
        len(counts) > 4
    )
