"""A view as a file: a picture of what it shows, or a page that steps through its trace."""

import gzip
import html
import json
import re
from base64 import b64encode
from numbers import Integral
from pathlib import Path
from typing import TypeAlias

from hloexplorer.errors import HloError
from hloexplorer.progress import new_progress
from hloexplorer.render import front_end
from hloexplorer.render.graphs.dot import figure_dot, scene_dot
from hloexplorer.render.graphs.layout import bare_svg, draw
from hloexplorer.render.graphs.scene import Scene
from hloexplorer.render.view import View

FORMATS = (".svg", ".png", ".dot", ".html")
USUAL_STEPS = 300
MAX_STEPS = 1000

Steps: TypeAlias = int | tuple[int, int] | None


def save(view: View, path: Path, steps: Steps = None, results: str = "") -> None:
    if path.suffix.lower() not in FORMATS:
        raise HloError(f"Cannot write {path}: its name must end in {', '.join(FORMATS)}.")
    content = file_content(view, path.suffix.lower(), steps, results)
    try:
        path.write_bytes(content)
    except OSError as error:
        raise HloError(f"Cannot write {path}: {error.strerror}.") from None


def file_content(view: View, suffix: str, steps: Steps = None, results: str = "") -> bytes:
    """`results` is HTML of our own making, which a page shows under the trace."""
    if suffix == ".html":
        return _page(view, step_range(view, steps), results).encode()
    if steps is not None:
        first, *others = step_range(view, steps)
        if others:
            raise HloError("A picture shows one step. Save a range of steps as .html.")
        view = view if first == view.step else view.at(first)
    return picture(_view_dot(view), suffix)


def picture(dot: str, suffix: str) -> bytes:
    """Any graph as the content of an `.svg`, `.png` or `.dot` file."""
    settings = ["-Gbgcolor=white", *["-Gdpi=144"] * (suffix == ".png")]
    return dot.encode() if suffix == ".dot" else draw(dot, suffix[1:], *settings)


def small_svg(view: View) -> str:
    return re.sub("<title>.*?</title>", "", bare_svg(picture(_view_dot(view), ".svg")))


def step_range(view: View, steps: Steps) -> range:
    """Both ends are included. By default: a short trace whole, a long one from the view's step."""
    total = len(view.trace.steps)
    if steps is None:
        first = max(0, min(view.step, total - USUAL_STEPS))
        return range(first, min(total, first + USUAL_STEPS) + 1)
    ends = (steps, steps) if isinstance(steps, Integral) else steps
    if not isinstance(ends, tuple | list) or len(ends) != 2:
        raise HloError(f"steps takes a step, or the first and last as (10, 40), not {steps!r}.")
    for end in ends:
        view.trace.check_step(end)
    first, last = map(int, ends)
    if first > last:
        raise HloError(f"The first step, {first:,}, comes after the last, {last:,}.")
    if last - first > MAX_STEPS:
        raise HloError(f"A page holds at most {MAX_STEPS:,} steps, not {last - first:,}.")
    return range(first, last + 1)


def _view_dot(view: View) -> str:
    if view.spotlight:
        heading = view.spotlight.summary
    elif step := view.shown_step:
        heading = f"Step {view.step:,}, {step.rule_name}"
        heading += f": {step.rule.shown_formula}" if step.rule else ""
    else:
        return scene_dot(view.scene())
    return figure_dot(heading, ((t, each) for t, each in view.scenes() if isinstance(each, Scene)))


def _page(view: View, steps: range, results: str) -> str:
    frames: list[object] = []
    with new_progress() as progress:
        walker = view.at(view.step)
        for step in steps:
            progress.report(f"Drawing step {step:,}", len(frames) / len(steps))
            walker.go_to(step)
            is_as_shown = step == view.step and not view.spotlight
            frames.append((view if is_as_shown else walker).frame())
    # Base64 is also what keeps a user's text from ever closing the script.
    data = b64encode(gzip.compress(json.dumps(frames).encode(), 6, mtime=0)).decode()
    results = results and f"<h3>Results</h3>{results}"
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>{html.escape(view.trace.before.name)} · HLO Explorer</title>
<style>{front_end.stylesheet("stage.css", "navigation.css")}</style>
<body>
<div class="hx hx-explorer hx-offline">
<noscript><p>Stepping needs JavaScript.</p>{small_svg(view.at(steps[0]))}</noscript>
<p class="hx-range">{range_note(view, steps)}</p><div id="stage"></div>{results}
</div>
<script type="text/plain" id="frames">{data}</script>
<script type="module">{front_end.script()}\n{front_end.widget_file("offline.js")}</script>
</body>
</html>
"""


def range_note(view: View, steps: range) -> str:
    """Empty if no step is left out."""
    total = len(view.trace.steps)
    if steps[0] <= 1 and steps[-1] == total:
        return ""
    return f"This page holds steps {steps[0]:,} to {steps[-1]:,} of {total:,}."
