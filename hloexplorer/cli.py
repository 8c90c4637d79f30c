"""The `hloexplorer` command."""

import argparse
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from hloexplorer.errors import HloError
from hloexplorer.loading.files import load
from hloexplorer.passes.registry import PASSES, build_pipeline, run_passes
from hloexplorer.progress import new_progress
from hloexplorer.rewrite.driver import run_pipeline
from hloexplorer.rewrite.trace import Trace
from hloexplorer.xla.protocol import MAX_LOOP_SECONDS

_DIFFERENT, _ERROR, _INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments, unknown = parser.parse_known_args(argv)
    if unknown and arguments.command is not _lab:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    arguments.for_jupyter = unknown
    try:
        return int(arguments.command(arguments))
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        return 0
    except (HloError, OSError) as error:
        print(f"hloexplorer: {error}", file=sys.stderr)
        return _ERROR
    except KeyboardInterrupt:
        return _INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "hloexplorer", description="See XLA's compiler passes at work."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    with_passes = argparse.ArgumentParser(add_help=False)
    with_passes.add_argument("file", type=Path, metavar="FILE", help="HLO text, or a .gz of it")
    with_passes.add_argument(
        "--passes", metavar="A,B", help=f"instead of the default pipeline: {', '.join(PASSES)}"
    )
    with_passes.add_argument(
        "--fixed-point", action="store_true", help="repeat the passes until nothing changes"
    )
    with_passes.add_argument(
        "--option", action="append", default=[], metavar="NAME=VALUE", help="a pass's option"
    )

    lab = commands.add_parser(
        "lab",
        help="open JupyterLab on the tour, or on a file",
        epilog="Other --flags=values go to JupyterLab.",
    )
    lab.add_argument("file", type=Path, nargs="?", metavar="FILE")
    lab.add_argument(
        "--dir",
        type=Path,
        default=Path("hloexplorer-notebooks"),
        help="where your copy of the notebooks is kept (%(default)s)",
    )
    lab.set_defaults(command=_lab)

    opt = commands.add_parser(
        "opt", parents=[with_passes], help="print the module after the passes"
    )
    opt.add_argument("--steps", action="store_true", help="list the rewrites instead")
    opt.set_defaults(command=_opt)

    render = commands.add_parser(
        "render", parents=[with_passes], help="draw a module, or write its trace as a page"
    )
    render.add_argument(
        "-o", "--output", type=Path, required=True, help=".svg, .png, .dot or .html"
    )
    render.add_argument("--around", metavar="NAME", help="the instruction at the centre")
    render.set_defaults(command=_render)

    compare = commands.add_parser(
        "compare", parents=[with_passes], help="run before and after; exit 1 if they differ"
    )
    compare.add_argument(
        "after", type=Path, nargs="?", metavar="AFTER", help="a second file, instead of passes"
    )
    compare.add_argument("--json", action="store_true")
    compare.add_argument("--backend", choices=["cpu", "gpu"])
    compare.add_argument("--seed", type=int, default=0)
    compare.add_argument("--rtol", type=float)
    compare.add_argument("--atol", type=float)
    compare.add_argument("--max-loop-seconds", type=float, default=MAX_LOOP_SECONDS)
    compare.add_argument("--no-timing", dest="timing", action="store_false")
    compare.set_defaults(command=_compare)
    return parser


def _asks_for_passes(arguments: argparse.Namespace) -> bool:
    return arguments.passes is not None or arguments.fixed_point or bool(arguments.option)


def _trace(arguments: argparse.Namespace) -> Trace:
    passes = None if arguments.passes is None else arguments.passes.replace(",", " ").split()
    known = build_pipeline(passes, False, {}).known_options
    options = {}
    for setting in arguments.option:
        name, equals, text = setting.partition("=")
        if not equals:
            raise HloError(f"--option takes NAME=VALUE, not {setting!r}.")
        options[name] = known[name].value_of(text) if name in known else text
    pipeline = build_pipeline(passes, arguments.fixed_point, options)
    with new_progress() as progress:
        return run_pipeline(load(arguments.file), pipeline, progress)


def _lab(arguments: argparse.Namespace) -> int:
    from hloexplorer.notebook.lab import prepare_notebooks, start_lab

    if arguments.file:
        load(arguments.file)  # A bad file is better reported here than after Jupyter has started.
    start_lab(prepare_notebooks(arguments.dir, arguments.file), arguments.for_jupyter)


def _opt(arguments: argparse.Namespace) -> int:
    trace = _trace(arguments)
    listed = (f"{number} {step}\n" for number, step in enumerate(trace.steps, 1))
    sys.stdout.writelines(listed if arguments.steps else [str(trace.after)])
    return 0


def _render(arguments: argparse.Namespace) -> int:
    from hloexplorer.render.export import export
    from hloexplorer.render.view import View

    is_page = arguments.output.suffix.lower() == ".html"
    runs_passes = is_page or _asks_for_passes(arguments)
    view = View(_trace(arguments) if runs_passes else run_passes(load(arguments.file), []))
    view.go_to(0 if is_page else len(view.trace.steps))
    if arguments.around:
        view.centre_on(arguments.around.lstrip("%"))
    if left_out := export(view, arguments.output):
        print(f"hloexplorer: {left_out}", file=sys.stderr)
    return 0


def _compare(arguments: argparse.Namespace) -> int:
    from hloexplorer.run.compare import compare

    if arguments.after and _asks_for_passes(arguments):
        raise HloError("Two files are compared as they are. Passes go with one file.")
    names = ("seed", "backend", "rtol", "atol", "timing", "max_loop_seconds")
    settings = {name: getattr(arguments, name) for name in names}
    if arguments.after:
        result = compare(load(arguments.file), load(arguments.after), **settings)
    else:
        result = compare(_trace(arguments), **settings)
    print(result.to_json() if arguments.json else result)
    return _DIFFERENT if result.verdict == "different" else 0
