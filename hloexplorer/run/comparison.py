"""The outcome of running two modules, and its forms as text, JSON and CSV."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hloexplorer.run.differences import Difference, Verdict
from hloexplorer.run.formats import csv_text, json_text
from hloexplorer.run.timing import Timing, time_ratio
from hloexplorer.units import aligned, counted, duration_text, size_text
from hloexplorer.xla.protocol import Kernel
from hloexplorer.xla.timing.ratios import Ratio

_VERDICT_MEANINGS = {
    "identical": "Every bit agrees.",
    "close": "The results differ, within the tolerance.",
    "inconclusive": "The results agree, but that shows little here.",
    "different": "The results differ by more than the tolerance.",
}
_KERNELS_SHOWN = 8


@dataclass(frozen=True)
class OutputComparison:
    name: str
    shape: str
    as_written: Difference
    compiled: Difference


@dataclass(frozen=True, repr=False)
class Comparison:
    verdict: Verdict
    backend: str
    """"cpu" or "gpu"."""
    device: str
    jax_version: str
    versions: Mapping[str, str]
    sides: Mapping[str, str]
    """The step or the flags of "before" and "after", if any were chosen."""
    inputs: str
    """Where the inputs came from, in words."""
    outputs: tuple[OutputComparison, ...]
    timings: Mapping[str, Timing]
    """Under "before", "after" and "stock". Empty if timing was off."""
    speedup: float | None
    """Before's time over after's, only if it stands out of the noise and the results agree."""
    speedup_over_stock: float | None
    peak_bandwidth: float | None
    """The GPU's, in bytes a second."""
    notes: tuple[str, ...]

    def to_json(self) -> str:
        return json_text(as_dictionary(self))

    def to_csv(self) -> str:
        """A row for each module, then one for each of its kernels."""
        return csv_text(list(records(self)))

    def __repr__(self) -> str:
        return f"<Comparison: {self.verdict}, on {self.device}>"

    def __str__(self) -> str:
        parts = [f"{self.verdict}: {verdict_meaning(self)}\n{setting(self)}"]
        parts.append("\n".join(aligned(result_rows(self))))
        if self.timings:
            parts.append("\n".join(aligned(timing_rows(self))))
        if kernels := kernel_rows(self):
            parts.append("\n".join(aligned(kernels)))
        parts.append("\n".join([*speed_sentences(self), *self.notes]))
        return "\n\n".join(filter(None, parts))


def verdict_meaning(result: Comparison) -> str:
    return _VERDICT_MEANINGS[result.verdict]


def setting(result: Comparison) -> str:
    sides = "".join(f" {label.title()}: {words}." for label, words in result.sides.items())
    return f"Ran on {result.device} with JAX {result.jax_version}, using {result.inputs}.{sides}"


def measured_speedup(result: Comparison, other: str = "before") -> Ratio | None:
    """With its interval, whether or not it stands out. None if the results do not agree."""
    if not result.timings or result.verdict not in ("identical", "close"):
        return None
    return time_ratio(result.timings[other], result.timings["after"])


def side_name(label: str) -> str:
    return "stock XLA" if label == "stock" else label


def result_rows(result: Comparison) -> list[list[str]]:
    rows = [["Output", "Run", "Verdict", "Max abs", "Max rel", "Max ULP", "NaN ≠", "Inf ≠"]]
    for output in result.outputs:
        titles = (f"{output.name} {output.shape}", "")
        runs = {"as written": output.as_written, "compiled": output.compiled}
        for title, (run, d) in zip(titles, runs.items(), strict=True):
            counts = (f"{count:,}" for count in (d.max_ulp, d.nan_mismatches, d.inf_mismatches))
            rows.append(
                [title, run, d.verdict, f"{d.max_absolute:.3g}", f"{d.max_relative:.3g}", *counts]
            )
    return rows


def timing_rows(result: Comparison) -> list[list[str]]:
    rows = [["Module", "Median", "Middle half", "In kernels", "Kernels", "Compile", "Runs"]]
    for label, timing in result.timings.items():
        triton = f" ({timing.triton_kernel_count} Triton)" if timing.triton_kernel_count else ""
        rows.append(
            [
                side_name(label),
                duration_text(timing.median),
                " – ".join(map(duration_text, timing.quartiles)),
                _duration_or_blank(timing.device_seconds),
                f"{timing.kernel_count}{triton}",
                duration_text(timing.compile_seconds),
                str(len(timing.seconds)),
            ]
        )
    return _without_empty_columns(rows)


def kernel_rows(result: Comparison) -> list[list[str]]:
    """Each module's slowest kernels. Empty if there is no profile."""
    rows = [["Module", "Kernel", "Launches", "Time", "Cost model", "Bandwidth", "Of peak", "L2"]]
    for label, timing in result.timings.items():
        shown, rest = timing.kernels[:_KERNELS_SHOWN], timing.kernels[_KERNELS_SHOWN:]
        if rest:
            launches, seconds = sum(k.launches for k in rest), sum(k.seconds for k in rest)
            shown += (Kernel(counted(len(rest), "other"), launches, seconds),)
        for n, kernel in enumerate(shown):
            speed, peak = kernel.bandwidth, result.peak_bandwidth
            rows.append(
                [
                    "" if n else side_name(label),
                    kernel.name,
                    f"{kernel.launches:g}",
                    duration_text(kernel.seconds),
                    _duration_or_blank(kernel.estimated_seconds),
                    f"{size_text(speed)}/s" if speed else "",
                    f"{speed / peak:.0%}" if speed and peak else "",
                    "fits" if kernel.fits_in_l2 else "",
                ]
            )
    return _without_empty_columns(rows)


def _without_empty_columns(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns, strict=True)]


def _duration_or_blank(seconds: float | None) -> str:
    return "" if seconds is None else duration_text(seconds)


def speed_sentences(result: Comparison) -> list[str]:
    if not result.timings:
        return []
    if result.verdict not in ("identical", "close"):
        return [f"No speed-up is given, because the results are {result.verdict}."]
    ratios = {"before": result.speedup, "stock XLA": result.speedup_over_stock}
    return [
        f"After is {max(ratio, 1 / ratio):.2f}× {'faster' if ratio > 1 else 'slower'} than {other}."
        if ratio
        else f"No difference between after and {other} stands out of the noise."
        for other, ratio in ratios.items()
    ]


def as_dictionary(result: Comparison) -> dict[str, Any]:
    fields = dataclasses.asdict(result)
    for label, timing in result.timings.items():
        entry = fields["timings"][label]
        entry |= {name: getattr(timing, name) for name in ("median", "quartiles", "device_seconds")}
        for figures, kernel in zip(entry["kernels"], timing.kernels, strict=True):
            figures["bandwidth"] = kernel.bandwidth
    ratio = measured_speedup(result)
    return fields | {"speedup_interval": ratio and (ratio.low, ratio.high)}


def records(result: Comparison) -> Iterator[dict[str, Any]]:
    """Each can be read alone, so each has the device and the versions."""
    context = {"verdict": result.verdict, "device": result.device}
    context |= {f"{name}_version": number for name, number in result.versions.items()}
    for label in result.timings or ("before", "after"):
        module = {"module": label, "description": result.sides.get(label), "kernel": None}
        timing = result.timings.get(label)
        yield module | context | (_timing_record(result, label) if timing else {})
        for kernel in timing.kernels if timing else ():
            yield (
                module
                | context
                | {
                    "kernel": kernel.name,
                    "device_seconds": kernel.seconds,
                    "launches": kernel.launches,
                    "estimated_seconds": kernel.estimated_seconds,
                    "bytes": kernel.byte_count,
                    "bytes_per_second": kernel.bandwidth,
                    "peak_bytes_per_second": result.peak_bandwidth,
                    "fits_in_l2": kernel.fits_in_l2,
                }
            )


def _timing_record(result: Comparison, label: str) -> dict[str, Any]:
    timing = result.timings[label]
    ratio = None if label == "after" else measured_speedup(result, label)
    return {
        "median_seconds": timing.median,
        "lower_quartile_seconds": timing.quartiles[0],
        "upper_quartile_seconds": timing.quartiles[1],
        "runs": len(timing.seconds),
        "speedup_of_after": {"before": result.speedup, "stock": result.speedup_over_stock}.get(
            label
        ),
        "speedup_low": ratio and ratio.low,
        "speedup_high": ratio and ratio.high,
        "compile_seconds": timing.compile_seconds,
        "kernel_count": timing.kernel_count,
        "device_seconds": timing.device_seconds,
    }
