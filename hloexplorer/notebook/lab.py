"""Starting JupyterLab on the user's own copy of the notebooks."""

import hashlib
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import nbformat

from hloexplorer.bundled import bundled_folder


def prepare_notebooks(folder: Path, file: Path | None) -> Path:
    """Copies in what is missing, never over the user's edits. Gives the notebook to open."""
    source = bundled_folder("notebooks")
    for original in [*source.glob("*.ipynb"), *source.glob("gallery/**/*.hlo")]:
        copy = folder / original.relative_to(source)
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, copy)
    if file is None:
        return folder / "tour.ipynb"
    path = str(file.resolve())
    # Two dumps often share a name, and each needs its own notebook.
    notebook = folder / f"{file.stem}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:6]}.ipynb"
    if not notebook.exists():
        code = f"%load_ext hloexplorer\nimport hloexplorer as hx\n\nhx.explore(hx.load({path!r}))"
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        cells = [nbformat.v4.new_code_cell(code)]
        nbformat.write(
            nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), notebook
        )
    return notebook


def start_lab(notebook: Path, jupyter_arguments: Sequence[str]) -> NoReturn:
    from jupyterlab.labapp import main

    # Or the kernel's JAX takes most of the GPU's memory, and leaves none for runs.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    sys.exit(main([str(notebook.resolve()), *["--allow-root"] * is_root, *jupyter_arguments]))
