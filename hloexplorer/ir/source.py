"""Where in the user's Python an instruction came from."""

import linecache
import re
from typing import NamedTuple

from hloexplorer.ir import attributes
from hloexplorer.ir.module import Instruction, Module

_NOTEBOOK_CELL = re.compile(r"ipykernel_\d+[/\\]\d+\.py$|^<(ipython-input|magic)")


class SourceLocation(NamedTuple):
    file: str
    line: int
    function: str = ""

    def __str__(self) -> str:
        file = "a notebook cell" if _NOTEBOOK_CELL.search(self.file) else self.file
        return f"{file}, line {self.line}"

    def code(self) -> str:
        """The line itself, if it is in a notebook cell or in a Python file on this machine."""
        is_python = self.file.endswith(".py") or self.file in linecache.cache
        return linecache.getline(self.file, self.line).strip() if is_python else ""


def source_location(instruction: Instruction, module: Module) -> SourceLocation | None:
    metadata = attributes.fields(instruction.attributes.get("metadata", ""))
    try:
        if "source_file" in metadata:
            return SourceLocation(metadata["source_file"], int(metadata.get("source_line", 0)))
        frame = attributes.fields(module.tables["StackFrames"][int(metadata["stack_frame_id"])])
        place = attributes.fields(module.tables["FileLocations"][int(frame["file_location_id"])])
        return SourceLocation(
            attributes.unquote(module.tables["FileNames"][int(place["file_name_id"])]),
            int(place["line"]),
            attributes.unquote(module.tables["FunctionNames"][int(place["function_name_id"])]),
        )
    except (KeyError, ValueError):  # Metadata is optional, and dumps are often trimmed by hand.
        return None
