"""The panels under an explorer's graph."""

from hloexplorer.notebook.panels.schedule import SchedulePanel
from hloexplorer.notebook.panels.steering import HistoryPanel, MatchesPanel, RulesPanel
from hloexplorer.notebook.panels.text import EditPanel, ExportPanel
from hloexplorer.notebook.panels.why_not import WhyNotPanel
from hloexplorer.notebook.tool import Tool

TOOLS: dict[str, type[Tool]] = {
    "Why not?": WhyNotPanel,
    "Matches": MatchesPanel,
    "Rules": RulesPanel,
    "History": HistoryPanel,
    "Schedule": SchedulePanel,
    "Edit HLO": EditPanel,
    "Export test": ExportPanel,
}
