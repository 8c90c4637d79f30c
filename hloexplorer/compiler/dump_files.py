"""What the names in a directory written by `--xla_dump_to` say. No file is opened to find out."""

import math
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from hloexplorer.errors import HloError

_FILE = re.compile(
    r"(?:(?P<time>\d+)\.)?(?P<module>module_\d+(?:\..+?)??)\.(?:"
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
    found: defaultdict[str, list[re.Match[str]]] = defaultdict(list)
    try:
        names = sorted(path.name for path in directory.iterdir())
    except OSError as error:
        raise HloError(f"Cannot read the directory {directory}: {error.strerror}.") from None
    for parts in filter(None, map(_FILE.fullmatch, names)):
        found[parts["module"]].append(parts)
    if not found:
        raise HloError(
            f"{directory} has no files like module_0001.jit_f.before_optimizations.txt. To write "
            "them, run with XLA_FLAGS='--xla_dump_to=DIRECTORY --xla_dump_hlo_pass_re=.*'."
        )
    return {
        module: _without_repeats(directory, _of_the_last_run(directory, files))
        for module, files in found.items()
    }


def _serial(parts: re.Match[str]) -> float:
    return -1 if parts["first"] else math.inf if parts["last"] else int(parts["serial"])


def _of_the_last_run(directory: Path, names: list[re.Match[str]]) -> list[re.Match[str]]:
    """In order. XLA does not empty the directory, so an earlier run's files may lie among them."""
    latest = max(int(each["time"] or 0) for each in names)
    names = [each for each in names if int(each["time"] or 0) == latest]
    if _has_clashes(names):
        written = {each: (directory / each[0]).stat().st_mtime_ns for each in names}
        start = max((written[each] for each in names if each["first"]), default=0)
        module, names = names[0]["module"], [each for each in names if written[each] >= start]
        serials = {_serial(each) for each in names if each["serial"]}
        if not serials or len(serials) != max(serials) + 1 or _has_clashes(names):
            raise HloError(
                f"{directory} mixes the files of several runs for {module}, and their times do "
                "not tell them apart. Empty it, and dump again."
            )
    # Text sorts after the proto of the same module, and so takes its place.
    return sorted({_serial(each): each for each in names}.values(), key=_serial)


def _has_clashes(names: list[re.Match[str]]) -> bool:
    stems = {(each["serial"], each[0][: each.start("format")]) for each in names if each["serial"]}
    return len(stems) > len(dict(stems))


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
