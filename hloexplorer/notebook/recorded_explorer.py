"""The explorer for passes that ran elsewhere, and so cannot be chosen, steered or undone."""

from hloexplorer.compiler.traces import CompilerTrace
from hloexplorer.notebook.compiler_header import CompilerHeader
from hloexplorer.notebook.explorer import Explorer
from hloexplorer.rewrite.snapshots import SnapshotTrace


class RecordedExplorer(Explorer):
    def __init__(self, trace: SnapshotTrace) -> None:
        super().__init__(trace)
        self._undo.layout.visibility = "hidden"
        headers = []
        if isinstance(trace, CompilerTrace):
            headers.append(CompilerHeader(trace, self._move_to, self.show))
            self.observe(lambda change: headers[0].show_step(change["new"]), "step")
        else:
            self.step = len(trace.steps)
        self.children = [*headers, self._notice, self._viewer, self._tools, self._run_panel]

    def _on_definition(self, names: set[str]) -> None:
        """A user's pass may share a name with one of XLA's."""
