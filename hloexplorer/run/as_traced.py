"""Running the modules of a real trace with the flags and on the backend that it was made with."""

from collections.abc import Iterator
from typing import NamedTuple

from hloexplorer import progress
from hloexplorer.compiler.compilation import Compilation
from hloexplorer.compiler.traces import CompilerTrace
from hloexplorer.rewrite.trace import Trace
from hloexplorer.units import counted
from hloexplorer.xla.client import ask_worker
from hloexplorer.xla.jobs.compiling import RefusedFlags
from hloexplorer.xla.protocol import Flags


class AsTraced(NamedTuple):
    """The flags and the backend for a run, and what had to be left out of them."""

    flags: Flags
    backend: str | None
    notes: tuple[str, ...] = ()


def compilation_of(trace: Trace) -> Compilation | None:
    return trace.compilation if isinstance(trace, CompilerTrace) else None


def as_traced(compilation: Compilation | None, backend: str | None) -> AsTraced:
    """A `backend` that the user chose comes first."""
    if not compilation:
        return AsTraced({}, backend)
    refused: list[str] = []
    if compilation.flags and not compilation.versions:  # A dump may come from any version of XLA.
        with progress.new_progress() as reporter:
            refused = ask_worker(RefusedFlags(compilation.flags), reporter)
    flags = {name: value for name, value in compilation.flags.items() if name not in refused}
    notes = [f"The installed XLA does not take the dump's {', '.join(refused)}."] if refused else []
    traced_backend = "cpu" if compilation.target == "cpu" else None
    return AsTraced(flags, backend or traced_backend, (*compilation.notes, *notes))


def departures(traced: Compilation, ran: Compilation) -> Iterator[str]:
    """Says how a compilation that was run differs from the one that was traced."""
    yield "Each side was compiled afresh from its step, so neither is the traced executable."
    if traced.target and traced.is_for_gpu != ran.is_for_gpu:
        yield f"The trace is for {traced.target_in_words}, but this ran on {ran.target_in_words}."
    if traced.donated:
        yield f"The program donates {counted(len(traced.donated), 'input')}. These runs did not."
