"""DOT laid out by the Graphviz inside pygraphviz's wheel."""

import os
import re
import threading
from functools import cache
from pathlib import Path

import pygraphviz

_GRAPHVIZ = threading.Lock()  # It keeps global state.
_COMMENT, _GROUP_WITH_ID = re.compile(r"<!--.*?-->\n"), re.compile(r'<g id="\w+"')


def draw(dot: str, file_format: str, *settings: str) -> bytes:
    with _GRAPHVIZ:
        _load_fonts_quietly()
        return _draw(dot, file_format, *settings)


def _draw(dot: str, file_format: str, *settings: str) -> bytes:
    graph = pygraphviz.AGraph(string=dot)
    try:
        return bytes(graph.draw(format=file_format, prog="dot", args=" ".join(settings)))
    finally:
        graph.close()


@cache
def _load_fonts_quietly() -> None:
    """The wheel's old Fontconfig complains, once, about a newer system's files. A notebook would
    show that as an error."""
    standard_error = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        _draw("digraph { a }", "svg")
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)


def bare_svg(document: bytes) -> str:
    """Without the prologue, comments, ids and line breaks, which only cost a browser time."""
    svg = _COMMENT.sub("", document[document.index(b"<svg") :].decode())
    return _GROUP_WITH_ID.sub("<g", svg).replace(">\n", ">")
