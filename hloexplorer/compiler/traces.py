"""The real compiler's passes as a trace: from a dump directory, or by compiling a function."""

import dataclasses
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from hloexplorer import progress
from hloexplorer.compiler.dump_files import DumpFile, instruction_and_fusion_counts, modules_in
from hloexplorer.compiler.zoom import Zoom, counterpart, zoom
from hloexplorer.errors import HloError, suggestion
from hloexplorer.ir.dtypes import Array
from hloexplorer.ir.module import Module
from hloexplorer.loading.files import load
from hloexplorer.loading.partitioning import stacked_shards
from hloexplorer.rewrite.snapshots import Snapshot, SnapshotTrace
from hloexplorer.units import counted
from hloexplorer.xla.client import ask_worker
from hloexplorer.xla.flags import read_flags
from hloexplorer.xla.gpu_targets import TARGETS, target_config, target_named_in

Examples: TypeAlias = tuple[Array | None, ...]
_CONVERSION = "(conversion to HLO)"


class CompilerTrace(SnapshotTrace):
    """Each step is a pass of XLA's that changed the module."""

    def __init__(
        self,
        directory: Path,
        module: str | int | None,
        examples: Sequence[Examples] = (),
        keep_alive: object = None,
        unconverted: Path | None = None,
    ) -> None:
        """`examples` has the whole arrays, and then their shards. A module gets those that fit.
        `unconverted` holds the program as it was before XLA got it."""
        found = modules_in(directory)
        name = _chosen(found, module)
        self.files = found[name]
        if unconverted:
            self.files[0] = self.files[0]._replace(pass_name=_CONVERSION)
            self.files.insert(0, DumpFile(unconverted, "", "", unconverted.stat().st_size))
        self.modules = tuple(found)
        """The names of all the modules in the directory."""
        self.name, self.directory = name, directory
        self._examples, self._keep_alive = tuple(examples), keep_alive
        super().__init__(list(map(self._snapshot, self.files)))

    def _snapshot(self, file: DumpFile) -> Snapshot:
        if file.pass_name == _CONVERSION:
            explanation = "JAX's conversion folds identities such as x + 0 before any pass runs."
        elif file.pass_name.startswith("("):
            explanation = "XLA changed the module here, outside any pass that it names."
        else:
            explanation = "XLA's own pass, known only by the module before and after it."
        explanation += " Zoom replays ours here, rewrite by rewrite." * bool(
            counterpart(file.pass_name)
        )
        return Snapshot(partial(self._load, file.path), file.pass_name, file.pipeline, explanation)

    def _load(self, path: Path) -> Module:
        module = load(path, verify=False)
        shapes = [each.shape.dims for each in module.entry.parameters]
        for is_stacked, examples in enumerate(self._examples):
            given = zip(examples, shapes, strict=False)
            fit = (each is None or each.shape[is_stacked:] == dims for each, dims in given)
            if len(examples) == len(shapes) and all(fit):
                return dataclasses.replace(module, example_inputs=examples)
        return module

    def counts_at(self, step_count: int) -> tuple[int, int]:
        """Of instructions and of fusions."""
        path = self.files[step_count].path
        is_text = path.suffix == ".txt"
        text = path.read_bytes() if is_text else str(self.module_at(step_count)).encode()
        return instruction_and_fusion_counts(text)

    def zoom(self, step: int | str, **options: Any) -> Zoom:
        """Replays our copy of a step's pass on the real input. `options` override our guesses."""
        number = self.step_of(step) if isinstance(step, str) else step
        self.check_step(number)
        if not number:
            raise HloError("Step 0 is the start module. The passes count from 1.")
        earlier = [each.pass_name for each in self.steps[:number]]
        gpu = target_named_in(self.directory / f"{self.name}.gpu_target_config.pbtxt")
        is_gpu = bool(gpu) or any(
            "gpu" in each.path.name.removeprefix(self.name) for each in self.files
        )
        sides = self.module_at(number - 1), self.module_at(number)
        return zoom(*sides, earlier, (gpu or "h100") if is_gpu else None, options)

    def __repr__(self) -> str:
        others = f", one of {len(self.modules)} modules" * (len(self.modules) > 1)
        return f"<Trace of XLA on {self.name}{others}: {counted(len(self.steps), 'step')}>"


def _chosen(found: Mapping[str, list[DumpFile]], wanted: str | int | None) -> str:
    """By its full name, its number or its function's name. By default, the largest."""
    fitting = [
        name
        for name in found
        for number, _, function in [name.removeprefix("module_").partition(".")]
        if wanted in (None, name, int(number), function, function.removeprefix("jit_"))
    ]
    if wanted is None or len(fitting) == 1:
        return max(fitting, key=lambda name: found[name][0].size)
    if fitting:
        raise HloError(f"Several modules are called {wanted!r}. Choose: {', '.join(fitting)}.")
    listed = ", ".join(list(found)[:40]) + ", …" * (len(found) > 40)
    raise HloError(
        f"There is no module {wanted!r}.{suggestion(str(wanted), found)} There are: {listed}."
    )


def load_dump(directory: str | os.PathLike[str], module: str | int | None = None) -> CompilerTrace:
    """The passes that `--xla_dump_to` recorded for one module: by default, the largest."""
    if not isinstance(directory, str | os.PathLike):
        raise HloError(f"load_dump takes a directory, not {type(directory).__name__}.")
    return CompilerTrace(Path(directory).expanduser().absolute(), module)


def xla_trace(
    fn: Callable[..., Any],
    /,
    *args: Any,
    target: str | None = None,
    flags: Mapping[str, Any] | str | None = None,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    **kwargs: Any,
) -> CompilerTrace:
    """Compiles `fn(*args, **kwargs)` with the real XLA, and gives its passes as a trace.

    `target` is "cpu", "gpu" for the local one, or a card such as "h100", which need not be there.
    By default it is where JAX would run. `flags` are XLA's, such as `xla_gpu_enable_triton_gemm`.
    """
    from hloexplorer.loading.jax_functions import before_folding, lower, typed_examples
    from hloexplorer.xla import tracing

    name = str(target).lower() if target else None
    if name not in (None, "cpu", "gpu", *TARGETS):
        known = ["cpu", "gpu", *TARGETS]
        hint = suggestion(str(name), known)
        raise HloError(f"There is no target {target!r}.{hint} Known: {', '.join(known)}.")
    chosen_flags = read_flags(flags)
    platform = "cuda" if name in TARGETS else "cpu" if name == "cpu" else None
    lowered, examples = lower(fn, args, kwargs, static_argnums, static_argnames, platform)
    job = tracing.dump_job(lowered, is_unfolded=False)
    folder = tempfile.TemporaryDirectory(prefix="hloexplorer-")
    job = dataclasses.replace(
        job,
        flags={
            **job.flags,
            **chosen_flags,
            "xla_dump_to": folder.name,
            "xla_dump_hlo_pass_re": ".*",
        },
        backend=None if name in TARGETS else name,
        target_config=target_config(name) if name in TARGETS else "",
    )
    with progress.new_progress() as reporter:
        shards = ask_worker(job, reporter, job.device_count)
    # A GPU's autotuner dumps the kernels that it tries, each as a later module.
    first, files = min(modules_in(Path(folder.name)).items())
    typed = typed_examples(load(files[0].path, verify=False), examples)
    unconverted = None
    if job.device_count == 1 and (written := before_folding(lowered)):
        unconverted = Path(folder.name, "as_written.txt")
        unconverted.write_text(str(written), encoding="utf-8")
    both = [typed, tuple(stacked_shards(typed, shards))]
    return CompilerTrace(Path(folder.name), first, both, folder, unconverted)
