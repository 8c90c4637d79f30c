"""A module group as a picture: lanes, the channels between them, and ties across companions."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import pairwise, starmap, takewhile
from typing import NamedTuple

from hloexplorer.group.module_group import ModuleGroup
from hloexplorer.group.places import Place
from hloexplorer.render.diagrams import drawing
from hloexplorer.render.diagrams.drawing import element, inked, rect, text
from hloexplorer.render.diagrams.lane_layout import Item, rows
from hloexplorer.render.graphs.highlights import Mark
from hloexplorer.units import shortened

_LANE, _GAP, _TOP, _ROW, _HEIGHT = 230, 56, 52, 36, 22
_GUTTER, _INDENT, _DEEPEST = 36, 9, 6


class Box(NamedTuple):
    lane: int
    left: float
    right: float
    y: float
    """Of its middle."""


def place_key(place: Place) -> str:
    return "/".join(map(str, place))


class LanePicture:
    def __init__(self, group: ModuleGroup, lanes: Mapping[int, list[Item]]) -> None:
        self._group, self._lanes = group, lanes
        row_of = rows(group, lanes)
        self._boxes = {
            item: Box(
                lane,
                _lane_left(lane) + _GUTTER + min(item.depth, _DEEPEST) * _INDENT,
                _lane_left(lane) + _LANE - 12,
                _TOP + row_of[item] * _ROW,
            )
            for lane, items in enumerate(lanes.values())
            for item in items
        }
        self._ops = {item.places[0]: box for item, box in self._boxes.items() if item.kind == "op"}
        self._height = _TOP + (max(row_of.values()) + 1) * _ROW

    def html(self, marks: Mapping[Place, Mark], cycle: Sequence[Place], focus: Place | None) -> str:
        """A mark's state is one of the palette's, "chosen", or "faint"."""
        drawn = [place for place in cycle if place in self._ops]
        links = {(b, a) for a, b in zip(drawn, drawn[1:] + drawn[:1], strict=True)}
        parts = [*self._grounds(), *self._ties(), *self._edges(links)]
        parts += (
            self._op(item.places[0], box, marks.get(item.places[0]), focus)
            if item.kind == "op"
            else _aside(item, box)
            for item, box in self._boxes.items()
        )
        width = _lane_left(len(self._lanes)) - _GAP + 8
        return drawing.diagram(parts, width, self._height + 6, "A lane for each device")

    def _grounds(self) -> Iterator[str]:
        for lane, (device, items) in enumerate(self._lanes.items()):
            left, module = _lane_left(lane), self._group.modules[items[0].places[0].module]
            yield rect(left, 6, _LANE, self._height - 6, "hx-ground", rx=8)
            yield text(f"Device {device}", left + 10, 24, "hx-title")
            name = shortened(module.name, 22)
            yield text(name, left + _LANE - 10, 24, "hx-note", text_anchor="end")
            for n, item in enumerate(items):
                if item.kind == "heading":
                    top, bottom = self._boxes[item], self._boxes[_last_inside(items, n)]
                    width, height = top.right - top.left + 10, bottom.y - top.y + _HEIGHT + 2
                    yield rect(top.left - 5, top.y - 8, width, height, "hx-frame", rx=6)

    def _ties(self) -> Iterator[str]:
        named = [("companions", members) for members in self._group.companion_sets]
        named += [("as one", members) for members in self._group.all_reduces.values()]
        for words, members in named:
            boxes = sorted(self._ops[each] for each in members if each in self._ops)
            if len(boxes) > 1:
                x = boxes[0].right + (_GAP + _GUTTER + 12) / 2
                label = text(words, x, boxes[0].y + 4, "hx-note", text_anchor="middle")
                yield inked("matched", *starmap(_tie, pairwise(boxes)), label)

    def _edges(self, cycle: set[tuple[Place, Place]]) -> Iterator[str]:
        """By where each runs from and to: its words, whether it is dashed, and its colour."""
        edges: dict[tuple[Place, Place], tuple[str, bool, str | None]] = {}
        for place in self._ops:
            instruction = self._group.places.instructions[place]
            for name in instruction.operands:
                edges[place._replace(name=name), place] = "", False, None
            for name in instruction.control_predecessors:
                edges[place._replace(name=name), place] = "control", True, "near"
        for channel in self._group.channels.values():
            edges[channel.recv, channel.send] = "", True, None
            edges[channel.send, channel.recv_done] = "", False, "new"
        for ends in cycle:
            edges[ends] = *edges.get(ends, ("", True))[:2], "removed"
        for (source, target), (words, is_dashed, state) in edges.items():
            if source in self._ops and target in self._ops:
                arrow = _arrow(self._ops[source], self._ops[target], words, is_dashed)
                yield inked(state, arrow, data_cycle="" if state == "removed" else None)

    def _op(self, place: Place, box: Box, mark: Mark | None, focus: Place | None) -> str:
        instruction, width = self._group.places.instructions[place], box.right - box.left
        opcode = instruction.opcode
        label = place.name if place.name.startswith(opcode) else f"{place.name} · {opcode}"
        top, channel = box.y - _HEIGHT / 2, instruction.attributes.get("channel_id")
        room = int(width / drawing.CHARACTER_WIDTH) - 10 * bool(channel)
        parts = [
            element("title", escape(shortened(str(instruction), 400))),
            rect(box.left, top, width, _HEIGHT, "hx-box", rx=5, style=drawing.fill_of(opcode)),
            text(
                shortened(label, room),
                box.left + 6,
                box.y + 4,
            ),
        ]
        if channel:
            words = f"channel {channel}"
            parts.append(text(words, box.right - 6, box.y + 4, "hx-aside", text_anchor="end"))
        if mark:
            parts.append(text(mark.words, box.right, top - 2.5, "hx-note", text_anchor="end"))
        settings = {"data_key": place_key(place), "data_focus": "" if place == focus else None}
        if mark and mark.state == "faint":
            return element("g", *parts, kind="hx-faint", **settings)
        return inked(mark.state if mark else None, *parts, **settings)


def _lane_left(lane: int) -> int:
    return 8 + lane * (_LANE + _GAP)


def _tie(a: Box, b: Box) -> str:
    """A band. It narrows to pass the lanes between, whose instructions are no part of it."""
    if b.lane - a.lane <= 1:
        return element(
            "path", d=f"M{a.left + 10} {a.y}H{a.right}L{b.left} {b.y}H{b.right - 10}", kind="hx-tie"
        )
    ends = f"M{a.left + 10} {a.y}H{a.right + _GAP}M{b.left - _GUTTER} {b.y}H{b.right - 10}"
    thread = f"M{a.right + _GAP} {a.y + 14}H{b.left - _GUTTER}"
    return element("path", d=ends, kind="hx-tie") + element(
        "path", d=thread, kind="hx-tie hx-thread"
    )


def _last_inside(items: list[Item], heading: int) -> Item:
    depth = items[heading].depth

    def is_inside(item: Item) -> bool:
        return item.depth > depth or (item.depth == depth and item.kind != "heading")

    return [items[heading], *takewhile(is_inside, items[heading + 1 :])][-1]


def _aside(item: Item, box: Box) -> str:
    if item.kind == "heading":
        return text(shortened(item.words, 28), box.left + 2, box.y + 7, "hx-note")
    return element(
        "g",
        rect(box.left, box.y - _HEIGHT / 2, box.right - box.left, _HEIGHT, "hx-target"),
        text(f"⋯ {len(item.places):,} more", box.left + 6, box.y + 4, "hx-note"),
        data_key=f"more:{place_key(item.places[0])}",
    )


def _arrow(source: Box, target: Box, words: str, is_dashed: bool) -> str:
    """Within a lane, an arc at the left. Across lanes, a curve that keeps clear of the boxes."""
    way = 1 if target.lane >= source.lane else -1
    start, end = (source.right, target.left) if way > 0 else (source.left, target.right)
    y, end_y, caption = source.y + 4, target.y - 4, ""
    if source.lane == target.lane:
        bulge = min(source.left, end) - min(42, 16 + abs(end_y - y) / 7)
        path = f"M{source.left} {y}C{bulge} {y} {bulge} {end_y} {end - 5} {end_y}"
        x, middle = bulge + 6, (y + end_y) / 2
        turned = f"rotate(-90 {x} {middle})"
        caption = text(words, x, middle, "hx-note hx-halo", text_anchor="middle", transform=turned)
    else:
        near, far = start + way * 46, end - way * 46
        if abs(source.lane - target.lane) == 1:
            path = f"M{start} {y}C{near} {y} {far} {end_y} {end - way * 5} {end_y}"
        else:
            between = source.y + _ROW / 2 - 2
            path = f"M{start} {y}Q{near - way * 24} {y} {near - way * 16} {between}H{far}"
            path += f"Q{far + way * 10} {end_y} {end - way * 5} {end_y}"
    line = element("path", d=path, kind="hx-line" + " hx-dashed" * is_dashed)
    head = element("path", d=f"M{end} {end_y}l{-7 * way} -3.5v7z", kind="hx-head")
    return line + head + caption * bool(words)
