"""`hloexplorer compare`: runs before and after."""

import argparse
from pathlib import Path

from hloexplorer.cli.arguments import NewParser, asks_for_passes, file_and_passes, trace_of
from hloexplorer.errors import HloError
from hloexplorer.loading.files import load
from hloexplorer.xla.protocol import MAX_LOOP_SECONDS

_DIFFERENT = 1


def add_parser(new_parser: NewParser) -> argparse.ArgumentParser:
    parser = new_parser(
        "compare", parents=[file_and_passes()], help="run before and after; exit 1 if they differ"
    )
    parser.add_argument(
        "after", type=Path, nargs="?", metavar="AFTER", help="a second file, instead of passes"
    )
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--backend", choices=["cpu", "gpu"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rtol", type=float)
    parser.add_argument("--atol", type=float)
    parser.add_argument("--max-loop-seconds", type=float, default=MAX_LOOP_SECONDS)
    parser.add_argument("--no-timing", dest="timing", action="store_false")
    return parser


def run(arguments: argparse.Namespace) -> int:
    from hloexplorer.run.compare import compare

    if arguments.after and asks_for_passes(arguments):
        raise HloError("Two files are compared as they are. Passes go with one file.")
    names = ("seed", "backend", "rtol", "atol", "timing", "max_loop_seconds")
    settings = {name: getattr(arguments, name) for name in names}
    if arguments.after:
        result = compare(load(arguments.file), load(arguments.after), **settings)
    else:
        result = compare(trace_of(arguments), **settings)
    print(result.to_json() if arguments.json else result)
    return _DIFFERENT if result.verdict == "different" else 0
