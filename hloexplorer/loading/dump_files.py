"""What the names in a directory written by `--xla_dump_to` say. No file is opened to find out."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from hloexplorer.errors import HloError

_FILE = re.compile(
    r"(?:\d+\.)?(?P<module>module_\d+(?:\..+?)??)\.(?:"
    r"(?P<serial>\d{4,})\.(?P<pipeline>.+?)\.after_(?P<after>.+?)(?:\.before_.+?)?"
    r"|(?P<first>before_optimizations)|(?P<last>(?:sm_[\d.]+[a-z]?_|\w+_)?\w*after_optimizations)"
    r")\.(?P<format>txt|hlo\.pb)(?:\.gz)?"
)
_UNNAMED = "(between pipelines)"


class DumpFile(NamedTuple):
    path: Path
    pass_name: str
    pipeline: str
    size: int


def modules_in(directory: Path) -> dict[str, list[DumpFile]]:
    """Each module's files in the order of the passes, without those that repeat the one before."""
    found: defaultdict[str, dict[float, re.Match[str]]] = defaultdict(dict)
    try:
        names = sorted(path.name for path in directory.iterdir())
    except OSError as error:
        raise HloError(f"Cannot read the directory {directory}: {error.strerror}.") from None
    # Text sorts after the proto of the same module, and so takes its place.
    for parts in filter(None, map(_FILE.fullmatch, names)):
        serial = -1 if parts["first"] else float("inf") if parts["last"] else int(parts["serial"])
        found[parts["module"]][serial] = parts
    if not found:
        raise HloError(
            f"{directory} has no files like module_0001.jit_f.before_optimizations.txt. To write "
            "them, run with XLA_FLAGS='--xla_dump_to=DIRECTORY --xla_dump_hlo_pass_re=.*'."
        )
    return {
        module: _without_repeats(directory, [files[serial] for serial in sorted(files)])
        for module, files in found.items()
    }


def _without_repeats(directory: Path, names: list[re.Match[str]]) -> list[DumpFile]:
    """XLA also writes a module where a pipeline starts or ends. If its size is the same as just
    before, nothing has happened."""
    pipelines = {parts["pipeline"] for parts in names if parts["after"] == "pipeline-start"}
    files: list[DumpFile] = []
    for parts in names:
        path, after = directory / parts[0], parts["after"]
        if parts["last"]:
            after = _UNNAMED if len(files) > 1 else "all optimizations"
        is_pass = parts["after"] and after != "pipeline-start" and after not in pipelines
        size = path.stat().st_size
        if is_pass or not files or (parts["last"] and len(files) == 1) or size != files[-1].size:
            name = _UNNAMED if after == "pipeline-start" else after or ""
            files.append(DumpFile(path, name, parts["pipeline"] or "", size))
    return files


def instruction_and_fusion_counts(text: bytes) -> tuple[int, int]:
    """Without parsing. A dump has an instruction on each line, but writes `%tuple#0` in place."""
    lines = text.count(b"\n  ROOT ") + len(re.findall(rb"\n  %?[\w.\-]+ = ", text))
    elements = len(set(re.findall(rb"%[\w.\-]+#\d+", text))) if b"#" in text else 0
    return lines + elements, text.count(b" fusion(")
