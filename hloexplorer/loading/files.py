"""Modules from files, and from standard input."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias, overload

from hloexplorer.errors import HloError
from hloexplorer.ir.module import Module
from hloexplorer.loading.content import Choice, check_size, read, read_within_limit

if TYPE_CHECKING:
    from hloexplorer.group.module_group import ModuleGroup

_Path: TypeAlias = str | os.PathLike[str]


@overload
def load(
    path: _Path, *, verify: bool = True, module: Choice = None, group: Literal[False] = False
) -> Module: ...
@overload
def load(path: _Path, *, verify: bool = True, group: Literal[True]) -> "ModuleGroup": ...
def load(
    path: _Path, *, verify: bool = True, module: Choice = None, group: bool = False
) -> "Module | ModuleGroup":
    """Reads HLO or StableHLO text in UTF-8, or a binary HLO proto, gzipped or not.

    The path `-` is standard input. The keywords are those of `parse`.
    """
    if not isinstance(path, str | os.PathLike):
        raise HloError(f"load takes a path, not {type(path).__name__}.")
    if "\n" in str(path):
        raise HloError("load takes a path. For HLO text, use parse.")
    return read(*content_of(path), verify=verify, choice=module, group=group)


def content_of(path: _Path) -> tuple[bytes, str]:
    """Gives the file's bytes, and what messages should call it."""
    name = "Standard input" if str(path) == "-" else str(path)
    try:
        return _content(path, name), name
    except IsADirectoryError:
        raise HloError(
            f"{path} is a directory. For XLA's dumps, use load_dump, or give one file."
        ) from None
    except (OSError, ValueError, RuntimeError) as error:
        raise HloError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _content(path: _Path, name: str) -> bytes:
    if str(path) == "-":
        return read_within_limit(sys.stdin.buffer, name)
    file = Path(path).expanduser()
    check_size(file.stat().st_size, name)
    with file.open("rb") as stream:  # A pipe has no size until it is read.
        return read_within_limit(stream, name)
