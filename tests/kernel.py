"""Running cells in a real kernel."""

import nbformat
from nbclient import NotebookClient


def run_cells(sources, folder):
    """Gives all their outputs. An error in displaying a value counts as an error in its cell."""
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": str(folder)}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.outputs]
    errors = ["\n".join(output.traceback) for output in outputs if output.output_type == "error"]
    assert not errors, errors[0]
    return outputs
