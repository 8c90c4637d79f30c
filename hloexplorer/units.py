"""Counts, times and sizes, in the form that a reader would choose."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration_text(seconds: float) -> str:
    for unit, scale in (("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds:.3g} s"


def size_text(byte_count: float) -> str:
    for power, unit in enumerate(("bytes", "kB", "MB", "GB", "TB")):
        if byte_count < 999.5 * 1000**power:
            return f"{byte_count / 1000**power:.3g} {unit}"
    return f"{byte_count / 1e12:,.0f} TB"
