"""The arguments that several subcommands share: a file, and the passes to put it through."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from hloexplorer.errors import HloError
from hloexplorer.ir.module import Module
from hloexplorer.loading.files import load
from hloexplorer.passes.registry import PASSES, build_pipeline
from hloexplorer.progress import new_progress
from hloexplorer.rewrite.running import run_pipeline
from hloexplorer.rewrite.trace import Trace

NewParser: TypeAlias = Callable[..., argparse.ArgumentParser]


def file_and_passes() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help="HLO or StableHLO text or an HLO proto, gzipped or not; - for standard input",
    )
    parser.add_argument("--module", metavar="NAME", help="of several in the file, by name or index")
    parser.add_argument(
        "--passes", metavar="A,B", help=f"instead of the default pipeline: {', '.join(PASSES)}"
    )
    parser.add_argument(
        "--fixed-point", action="store_true", help="repeat the passes until nothing changes"
    )
    parser.add_argument(
        "--option", action="append", default=[], metavar="NAME=VALUE", help="a pass's option"
    )
    return parser


def module_of(arguments: argparse.Namespace, file: Path | None = None) -> Module:
    """The module in FILE, or in another file, that --module chooses."""
    choice = arguments.module
    return load(
        file or arguments.file, module=int(choice) if choice and choice.isdecimal() else choice
    )


def asks_for_passes(arguments: argparse.Namespace) -> bool:
    return arguments.passes is not None or arguments.fixed_point or bool(arguments.option)


def trace_of(arguments: argparse.Namespace) -> Trace:
    passes = None if arguments.passes is None else arguments.passes.replace(",", " ").split()
    known = build_pipeline(passes, False, {}).known_options
    options = {}
    for setting in arguments.option:
        name, equals, text = setting.partition("=")
        if not equals:
            raise HloError(f"--option takes NAME=VALUE, not {setting!r}.")
        options[name] = known[name].value_of(text) if name in known else text
    pipeline = build_pipeline(passes, arguments.fixed_point, options)
    module = module_of(arguments)
    with new_progress() as progress:
        return run_pipeline(module, pipeline, progress)
