"""A scene as DOT."""

import html
from collections.abc import Iterable

import graphviz

from hloexplorer.ir import attributes
from hloexplorer.render import palette
from hloexplorer.render.graphs.layout import bare_svg, draw
from hloexplorer.render.graphs.scene import Box, Edge, Group, Scene, Stub
from hloexplorer.rewrite.graph import Node
from hloexplorer.units import shortened

_FONT = "Arial"
_CHARACTER_WIDTH = 0.54
_QUICK_LAYOUT_FROM_EDGES = 120
_QUICK_LAYOUT = {"nslimit": "2", "nslimit1": "2", "mclimit": "0.3", "splines": "line"}
_EDGE_STYLES = {"control": "dashed", "result": "dashed", "stub": "dotted", "removed": "dashed"}
_DETAIL_ATTRIBUTES = ("custom_call_target", "direction", "index", "source_target_pairs", "kind")


def scene_dot(scene: Scene) -> str:
    graph = _new_graph()
    _add_scene(graph, graph, scene, "")
    return str(graph.source)


def figure_dot(heading: str, scenes: Iterable[tuple[str, Scene]]) -> str:
    """Scenes side by side, each in a frame with its title."""
    graph = _new_graph()
    label = _span(shortened(heading, 200), 15, palette.TEXT, bold=True)
    graph.attr(label=f"<{label}>", labelloc="t", labeljust="l")
    for title, scene in scenes:
        with graph.subgraph(name=f"cluster_{title}") as frame:
            label = _span(f"{title} · {scene.computation.name}", 13, palette.MUTED_TEXT, bold=True)
            frame.attr(label=f"<{label}>", style="rounded", color=palette.LINE.light)
            _add_scene(graph, frame, scene, f"{title}/")
    return str(graph.source)


def _new_graph() -> graphviz.Digraph:
    line = palette.LINE.light
    return graphviz.Digraph(
        graph_attr={
            "bgcolor": "transparent",
            "fontname": _FONT,
            "nodesep": "0.3",
            "ranksep": "0.22",
            "pad": "0.15",
        },
        node_attr={
            "shape": "box",
            "fontname": _FONT,
            "color": line,
            "margin": "0.1,0.045",
            "height": "0.2",
        },
        edge_attr={
            "color": line,
            "fontname": _FONT,
            "fontsize": "10",
            "arrowsize": "0.6",
            "fontcolor": palette.MUTED_TEXT.light,
        },
    )


def _add_scene(graph: graphviz.Digraph, frame: graphviz.Digraph, scene: Scene, prefix: str) -> None:
    if len(scene.edges) >= _QUICK_LAYOUT_FROM_EDGES:
        graph.attr(**_QUICK_LAYOUT)
    _add_members(frame, scene.top, f"cluster{prefix}", prefix)
    for edge in scene.edges:
        _add_edge(frame, edge._replace(source=prefix + edge.source, target=prefix + edge.target))


def scene_svg(scene: Scene) -> str:
    return bare_svg(draw(scene_dot(scene), "svg"))


def _add_members(graph: graphviz.Digraph, group: Group, name: str, prefix: str = "") -> None:
    for number, member in enumerate(group.members):
        if isinstance(member, Box):
            _add_box(graph, member._replace(key=prefix + member.key))
        elif isinstance(member, Stub):
            label = f"<{_span(member.label, 10, palette.MUTED_TEXT)}>"
            graph.node(
                prefix + member.key,
                label,
                style="rounded,dashed,filled",
                fillcolor=palette.STUB.light,
                width="0.3",
                **{"class": "stub"},
            )
        else:
            with graph.subgraph(name=f"{name}_{number}") as cluster:
                ink = palette.STATES["matched"] if member.is_region else palette.MUTED_TEXT
                cluster.attr(
                    label=f"<{_span(member.title, 12, ink, bold=True)}>",
                    labeljust="l",
                    style="rounded,filled",
                    color=(ink if member.is_region else palette.LINE).light,
                    fillcolor=(palette.REGION if member.is_region else palette.CALLEE).light,
                    penwidth="2" if member.is_region else "1",
                    **{"class": "region" if member.is_region else "callee"},
                )
                _add_members(cluster, member, f"{name}_{number}", prefix)


def _add_box(graph: graphviz.Digraph, box: Box) -> None:
    node, mark = box.node, box.mark
    opener = "" if not node.instruction.callees else " [−]" if box.is_open else " [+]"
    title = f"{node.opcode} {shortened(_detail(node), 30)}".strip() + opener
    name = shortened(f"ROOT {node.name}" if node.is_root else node.name, 36)
    shape = node.shape.text(
        layout=any(each.is_array and not each.has_default_layout for each in node.shape.leaves())
    )
    rows = [
        _row(title, 13, palette.TEXT, bold=True),
        _row(f"{name} · {shortened(shape, 34)}", 11.5, palette.MUTED_TEXT),
    ]
    fill = palette.FAMILIES[palette.family(node.opcode)]
    settings = {"style": "rounded,filled", "fillcolor": fill.light}
    if mark:
        ink = palette.STATES[mark.state]
        # A role such as "reduce" would only say again what the next row does.
        parts = [each for each in mark.words.split(" · ") if each.replace(" ", "-") != node.opcode]
        if parts:
            rows.insert(0, _row(shortened(" · ".join(parts), 70), 12, ink, bold=True))
        width = "1" if mark.state == "value" else "2.2"
        settings |= {"color": ink.light, "penwidth": width, "class": mark.state}
        settings["style"] += {"removed": ",dashed", "near": ",dotted"}.get(mark.state, "")
    label = f'<<table border="0" cellspacing="0" cellpadding="0">{"".join(rows)}</table>>'
    graph.node(box.key, label, **settings)


def _row(text: str, size: float, colour: palette.Colour, *, bold: bool = False) -> str:
    # Room is set aside, because the browser has fonts that a server may lack.
    room = f'width="{len(text) * size * _CHARACTER_WIDTH:.0f}" height="{size * 1.2:.0f}"'
    return f"<tr><td {room}>{_span(text, size, colour, bold=bold)}</td></tr>"


def _add_edge(graph: graphviz.Digraph, edge: Edge) -> None:
    settings = {"style": _EDGE_STYLES.get(edge.kind, "solid")}
    if edge.label:
        settings["label"] = graphviz.escape(f" {html.escape(edge.label, quote=False)} ")
    if ink := palette.STATES.get(edge.kind):
        settings |= {
            "color": ink.light,
            "fontcolor": ink.light,
            "penwidth": "2.4",
            "fontsize": "13",
            "class": edge.kind,
        }
    graph.edge(edge.source, edge.target, **settings)


def _detail(node: Node) -> str:
    """The one thing beside its opcode that most tells an instruction apart."""
    if node.instruction.is_triton_fusion:
        return "Triton"
    if node.opcode == "reduce" and node.callees:
        return f"{node.callees[0].root.opcode} {node.attributes.get('dimensions', '')}"
    key = next((key for key in _DETAIL_ATTRIBUTES if key in node.attributes), "dimensions")
    return node.instruction.payload or attributes.unquote(node.attributes.get(key, ""))


def _span(text: str, size: float, colour: palette.Colour, *, bold: bool = False) -> str:
    printable = "".join(character if character.isprintable() else "�" for character in text)
    # Graphviz expands \N and the like even here.
    escaped = html.escape(printable.replace("\\", "\\\\"))
    inner = f"<b>{escaped}</b>" if bold else escaped
    return f'<font point-size="{size}" color="{colour.light}">{inner}</font>'
