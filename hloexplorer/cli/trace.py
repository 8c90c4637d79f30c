"""`hloexplorer trace`: the real compiler's passes, one to a line."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from hloexplorer.cli.arguments import NewParser, dump_of, file_argument, module_choice
from hloexplorer.rewrite.trace import StoppedError
from hloexplorer.units import aligned, counted
from hloexplorer.xla.flags import flags_text, read_flags
from hloexplorer.xla.gpu_targets import TARGETS

if TYPE_CHECKING:
    from hloexplorer.compiler.traces import CompilerTrace


def add_parser(new_parser: NewParser) -> argparse.ArgumentParser:
    parser = new_parser(
        "trace", parents=[file_argument()], help="list the real compiler's passes on a module"
    )
    parser.add_argument(
        "--target", help=f"cpu, gpu, or a card that need not be there: {', '.join(TARGETS)}"
    )
    parser.add_argument(
        "--xla", action="append", default=[], metavar="NAME=VALUE", help="an XLA flag"
    )
    return parser


def run(arguments: argparse.Namespace) -> int:
    from hloexplorer.compiler.compiling import target_name, trace_program
    from hloexplorer.compiler.programs import program_of_module

    target, flags = target_name(arguments.target), read_flags(" ".join(arguments.xla))
    dump = dump_of(arguments)
    if dump and not (target or flags):
        _print(dump)
        return 0
    source = (dump.before,) if dump else (arguments.file, module_choice(arguments))
    try:
        _print(trace_program(program_of_module(*source), target, flags))
    except StoppedError as error:
        _print(cast("CompilerTrace", error.trace))
        raise
    return 0


def _print(trace: CompilerTrace) -> None:
    made = trace.compilation
    how = f"compiled by JAX {made.versions['jax']}" if made.versions else "read from its dump"
    flags = f", with {flags_text(made.flags)}" if made.flags else ""
    steps = counted(len(trace.steps), "step")
    print(f"{trace.before.name} for {made.target_in_words}, {how}{flags}: {steps}.")
    titles = ("Step", "Pass", "Pipeline", "Instructions", "Fusions", "")
    print(*aligned([titles, *_rows(trace)]), *made.notes, sep="\n")


def _rows(trace: CompilerTrace) -> Iterator[tuple[str, ...]]:
    from hloexplorer.diffing.diff import step_diff

    counts = [trace.counts_at(number) for number in range(len(trace.steps) + 1)]
    yield "0", "(start)", "", *(f"{each:,}" for each in counts[0]), ""
    for number, step in enumerate(trace.steps, 1):
        remark = ""
        if not step.is_one_pass:
            remark = "It may hold passes that were not dumped."
        elif step.inner:
            remark = f"It has {counted(len(step.inner.steps), 'stage')} inside."
        elif counts[number] == counts[number - 1] and not (diff := step_diff(trace, number)):
            remark = diff.sentence
        sizes = (f"{each:,}" for each in counts[number])
        yield str(number), step.pass_name, step.heading, *sizes, remark
