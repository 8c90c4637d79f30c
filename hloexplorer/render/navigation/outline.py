"""A tree that opens level by level. Only the rows that are open are ever made."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

MOST_ROWS = 50

_Item = TypeVar("_Item")
_Key = TypeVar("_Key")


class Row(NamedTuple):
    label: str
    note: str = ""
    size: int = 0
    """How many instructions or steps lie under it."""
    request: dict[str, Any] | None = None
    """What the front end sends in order to show it."""
    children: Callable[[], list["Row"]] | None = None


def visible_rows(
    rows: Sequence[Row], opened: Collection[str], parent: str = "", depth: int = 0
) -> Iterator[dict[str, Any]]:
    """Flat, for the front end. `opened` holds keys from an earlier answer."""
    largest = max((row.size for row in rows), default=0)
    for row in rows:
        key = f"{parent}\n{row.label}"
        is_open = key in opened
        yield {
            "key": key,
            "depth": depth,
            "label": row.label,
            "note": row.note,
            "count": row.size,
            "share": row.size / (largest or 1),
            "request": row.request,
            "open": is_open if row.children else None,
        }
        if row.children and is_open:
            yield from visible_rows(row.children(), opened, key, depth + 1)


def folded(items: Sequence[_Item], row_of: Callable[[_Item], Row]) -> list[Row]:
    """A row for each item or, of a long list, for each stretch of it."""
    if len(items) <= MOST_ROWS:
        return [row_of(item) for item in items]
    size = MOST_ROWS
    while len(items) > size * MOST_ROWS:
        size *= MOST_ROWS
    stretches = (items[start : start + size] for start in range(0, len(items), size))
    return [
        Row(
            f"{row_of(stretch[0]).label} … {row_of(stretch[-1]).label}",
            children=partial(folded, stretch, row_of),
        )
        for stretch in stretches
    ]


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> list[tuple[_Key, list[_Item]]]:
    """The largest group first."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return sorted(groups.items(), key=lambda group: -len(group[1]))
