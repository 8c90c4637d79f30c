"""Modules from files."""

import gzip
import os
import zlib
from pathlib import Path

from hloexplorer.errors import HloError
from hloexplorer.ir.module import Module
from hloexplorer.ir.parser import parse_file_text


def load(path: str | os.PathLike[str], *, verify: bool = True) -> Module:
    """Reads a file of HLO text in UTF-8, gzipped if its name ends in `.gz`."""
    if not isinstance(path, str | os.PathLike):
        raise HloError(f"load takes a path, not {type(path).__name__}.")
    if "\n" in str(path):
        raise HloError("load takes a path. For HLO text, use parse.")
    file = Path(path).expanduser()
    try:
        with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8") as stream:
            text = stream.read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise HloError(f"{path}, line {line}: this is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise HloError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    return parse_file_text(text, str(path), verify=verify)
