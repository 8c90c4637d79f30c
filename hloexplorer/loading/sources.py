"""Whatever a user hands over for a module."""

import os
import re
import sys

from hloexplorer.errors import HloError
from hloexplorer.ir.module import Module
from hloexplorer.loading.content import parse
from hloexplorer.loading.files import load

_TEXT = re.compile(r"[\r\n]| = ")


def as_module(source: object) -> Module:
    """A module from itself, what `parse` takes, a path, or a JAX `Lowered` or `Compiled`."""
    if isinstance(source, Module):
        return source
    if isinstance(source, bytes) or (isinstance(source, str) and _TEXT.search(source)):
        return parse(source)
    if isinstance(source, str | os.PathLike):
        return load(source)
    stages = sys.modules.get("jax.stages")
    if stages and isinstance(source, stages.Lowered | stages.Compiled):
        from hloexplorer.loading.jax_functions import from_jax

        return from_jax(source)
    hint = " For a function, use from_jax(fn, *args)." if callable(source) else ""
    raise HloError(f"Expected a module, HLO text or a file, not {type(source).__name__}.{hint}")
