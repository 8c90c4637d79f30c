"""`hloexplorer render`: a picture of a module, or a page of its trace."""

import argparse
import sys
from pathlib import Path

from hloexplorer.cli.arguments import NewParser, asks_for_passes, file_and_passes, trace_of
from hloexplorer.loading.files import load
from hloexplorer.passes.registry import run_passes


def add_parser(new_parser: NewParser) -> argparse.ArgumentParser:
    parser = new_parser(
        "render", parents=[file_and_passes()], help="draw a module, or write its trace as a page"
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, help=".svg, .png, .dot or .html"
    )
    parser.add_argument("--around", metavar="NAME", help="the instruction at the centre")
    return parser


def run(arguments: argparse.Namespace) -> int:
    from hloexplorer.render.export import export
    from hloexplorer.render.view import View

    is_page = arguments.output.suffix.lower() == ".html"
    runs_passes = is_page or asks_for_passes(arguments)
    view = View(trace_of(arguments) if runs_passes else run_passes(load(arguments.file), []))
    view.go_to(0 if is_page else len(view.trace.steps))
    if arguments.around:
        view.centre_on(arguments.around.lstrip("%"))
    if left_out := export(view, arguments.output):
        print(f"hloexplorer: {left_out}", file=sys.stderr)
    return 0
