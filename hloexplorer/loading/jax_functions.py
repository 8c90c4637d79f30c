"""Modules from JAX functions, and from what JAX has lowered or compiled."""

import dataclasses
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from hloexplorer.errors import HloError
from hloexplorer.ir import dtypes
from hloexplorer.ir.module import Module
from hloexplorer.ir.parser import parse
from hloexplorer.rewrite.editor import Editor
from hloexplorer.rewrite.graph import Graph
from hloexplorer.xla import tracing


def from_jax(
    fn: Callable[..., Any],
    /,
    *args: Any,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    **kwargs: Any,
) -> Module:
    """The HLO of `fn(*args, **kwargs)`, before any optimisation.

    Arguments are as for a function under `jax.jit`, and their values become the module's default
    inputs. A JAX `Lowered` or `Compiled` may stand in for `fn`.
    """
    if (text := tracing.stage_text(fn)) is not None:
        return _without_our_barriers(parse(text, verify=False))
    if not callable(fn):
        raise HloError(f"from_jax takes a function and its arguments, not {type(fn).__name__}.")
    numbers = {static_argnums} if isinstance(static_argnums, int) else set(static_argnums)
    names = {static_argnames} if isinstance(static_argnames, str) else set(static_argnames)

    def lower_with_static(is_static: Callable[[object], bool]) -> Module:
        more_numbers = {n for n, value in enumerate(args) if is_static(value)}
        more_names = {name for name, value in kwargs.items() if is_static(value)}
        text, examples = tracing.lower(fn, args, kwargs, numbers | more_numbers, names | more_names)
        return _with_examples(_without_our_barriers(parse(text, verify=False)), examples)

    # Traced as jit would. Failing that, arguments such as axis=-1 need no marking as static.
    errors = []
    for is_static in (lambda _: False, lambda value: not tracing.holds_arrays(value)):
        try:
            return lower_with_static(is_static)
        except HloError:
            raise
        except Exception as error:
            errors.append(error)
        if all(map(tracing.holds_arrays, (*args, *kwargs.values()))):
            break
    name = getattr(fn, "__name__", "the function")
    cause = errors[-1]
    reason = f"{type(cause).__name__}: {cause}{_users_line(cause)}"
    raise HloError(f"JAX cannot trace {name}. {reason}") from cause


def _users_line(error: Exception) -> str:
    """The error is shown without its traceback, so the message says where it came from."""
    ours = str(Path(__file__).parents[1])
    frames = traceback.extract_tb(error.__traceback__)
    users = [
        f for f in frames if "site-packages" not in f.filename and not f.filename.startswith(ours)
    ]
    return f"\n  at line {users[-1].lineno}, in {users[-1].name}: {users[-1].line}" if users else ""


def _without_our_barriers(module: Module) -> Module:
    editor = Editor(Graph(module))
    for computation in editor.graph.computations.values():
        for node in list(computation.nodes.values()):
            if node.opcode == "opt-barrier" and tracing.BARRIER_NAME in str(node.instruction):
                editor.redirect_users(node, node.operands[0])
                editor.remove_with_unused_operands(node)
    return editor.graph.freeze()


def _with_examples(module: Module, examples: list[dtypes.Array | None]) -> Module:
    # The tokens of ordered effects come before the arrays.
    unknown = [None] * (len(module.entry.parameters) - len(examples))
    typed = (
        None
        if value is None
        else value.astype(dtypes.numpy_dtype(parameter.shape.dtype), copy=False)
        for parameter, value in zip(module.entry.parameters, unknown + examples, strict=True)
    )
    return dataclasses.replace(module, example_inputs=tuple(typed))
