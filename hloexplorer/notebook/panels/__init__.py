"""The panels under an explorer's graph."""

from hloexplorer.compiler.traces import CompilerTrace
from hloexplorer.notebook.panels.history import HistoryPanel
from hloexplorer.notebook.panels.parts import ExtractPanel, RunStepPanel
from hloexplorer.notebook.panels.passes import ChangesPanel, ZoomPanel
from hloexplorer.notebook.panels.schedule import SchedulePanel
from hloexplorer.notebook.panels.steering import MatchesPanel, RulesPanel
from hloexplorer.notebook.panels.text import EditPanel, ExportPanel
from hloexplorer.notebook.panels.values import BlamePanel, ValuesPanel
from hloexplorer.notebook.panels.why_not import WhyNotPanel
from hloexplorer.notebook.tool import Tool
from hloexplorer.rewrite.snapshots import SnapshotTrace
from hloexplorer.rewrite.trace import Trace

_FOR_ANY_TRACE: dict[str, type[Tool]] = {
    "Values": ValuesPanel,
    "Blame": BlamePanel,
    "Run this step": RunStepPanel,
    "Extract": ExtractPanel,
    "Schedule": SchedulePanel,
}


def tools_for(trace: Trace) -> dict[str, type[Tool]]:
    if isinstance(trace, CompilerTrace):
        return {
            "Changes": ChangesPanel,
            "History": HistoryPanel,
            "Zoom": ZoomPanel,
            **_FOR_ANY_TRACE,
        }
    if isinstance(trace, SnapshotTrace):
        return {"Changes": ChangesPanel, **_FOR_ANY_TRACE}
    has_whole_steps = any(each.is_opaque for each in trace.pipeline.passes)
    return {
        "Why not?": WhyNotPanel,
        "Matches": MatchesPanel,
        "Rules": RulesPanel,
        "History": HistoryPanel,
        **({"Changes": ChangesPanel} if has_whole_steps else {}),
        **_FOR_ANY_TRACE,
        "Edit HLO": EditPanel,
        "Export test": ExportPanel,
    }
