"""A view as a file: a picture of one module, or a page that steps through a trace."""

import html
import json
from pathlib import Path

from hloexplorer.errors import HloError
from hloexplorer.render import front_end
from hloexplorer.render.dot import draw, scene_dot
from hloexplorer.render.view import View

FORMATS = (".svg", ".png", ".dot", ".html")
MAX_EXPORTED_STEPS = 300


def export(view: View, path: Path) -> str:
    """Writes the file, and says what did not fit in it, if anything."""
    suffix = path.suffix.lower()
    if suffix not in FORMATS:
        raise HloError(f"Cannot write {path}: its name must end in {', '.join(FORMATS)}.")
    if suffix == ".html":
        path.write_text(_page(view), encoding="utf-8")
        total = len(view.trace.steps)
        return f"Wrote the first {view.step} of {total:,} steps." if view.step < total else ""
    scene = view.scene()
    dot = scene_dot(scene)
    settings = ["-Gbgcolor=white", *["-Gdpi=144"] * (suffix == ".png")]
    path.write_bytes(dot.encode() if suffix == ".dot" else draw(dot, suffix[1:], *settings))
    shown, total = len(scene.shown), len(scene.computation.nodes)
    return f"Drew {shown} of {total:,} instructions. --around picks which." if shown < total else ""


def _page(view: View) -> str:
    frames = [view.frame()]
    for step in range(1, min(len(view.trace.steps), MAX_EXPORTED_STEPS) + 1):
        view.go_to(step)
        frames.append(view.frame())
    data = json.dumps(frames).replace("<", "\\u003c")  # So that no text can close the script.
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>{html.escape(view.trace.before.name)} · HLO Explorer</title>
<style>{front_end.stylesheet("stage.css")}</style>
<body>
<script type="application/json" id="frames">{data}</script>
<script type="module">{front_end.script()}\n{front_end.widget_file("offline.js")}</script>
</body>
</html>
"""
