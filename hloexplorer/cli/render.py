"""`hloexplorer render`: a picture of a module or of a step, or a page of a trace."""

import argparse
import re
import sys
from pathlib import Path

from hloexplorer.cli.arguments import (
    NewParser,
    asks_for_passes,
    file_and_passes,
    module_of,
    trace_of,
)
from hloexplorer.errors import HloError
from hloexplorer.passes.registry import run_passes


def add_parser(new_parser: NewParser) -> argparse.ArgumentParser:
    parser = new_parser(
        "render", parents=[file_and_passes()], help="draw a module, or write its trace as a page"
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, help=".svg, .png, .dot or .html"
    )
    parser.add_argument("--around", metavar="NAME", help="the instruction at the centre")
    parser.add_argument(
        "--steps", metavar="A:B", help="a page's first and last step, or the one step to draw"
    )
    return parser


def run(arguments: argparse.Namespace) -> int:
    from hloexplorer.render.export import range_note, save, step_range
    from hloexplorer.render.view import View

    steps = None if arguments.steps is None else _steps(arguments.steps)
    is_page = arguments.output.suffix.lower() == ".html"
    if is_page or steps:
        view = View(trace_of(arguments))
        view.go_to(step_range(view, steps)[0])
    else:
        has_passes = asks_for_passes(arguments) or arguments.file.expanduser().is_dir()
        module = trace_of(arguments).after if has_passes else module_of(arguments)
        view = View(run_passes(module, []))
    if arguments.around:
        view.centre_on(arguments.around.lstrip("%"))
    save(view, arguments.output, steps)
    if steps:
        return 0
    if is_page and (note := range_note(view, step_range(view, None))):
        print(f"hloexplorer: {note} --steps picks which.", file=sys.stderr)
    elif not is_page and len((scene := view.scene()).shown) < len(scene.computation.nodes):
        drew = f"Drew {len(scene.shown)} of {len(scene.computation.nodes):,} instructions."
        print(f"hloexplorer: {drew} --around picks which.", file=sys.stderr)
    return 0


def _steps(text: str) -> tuple[int, int]:
    if not (ends := re.fullmatch(r"(\d{1,9})(?::(\d{1,9}))?", text.replace(",", ""))):
        raise HloError(f"--steps takes a step, or the first and last as 10:40, not {text!r}.")
    return int(ends[1]), int(ends[2] or ends[1])
