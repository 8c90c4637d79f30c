"""The outcome of running two modules, and its forms as text and as JSON."""

import dataclasses
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hloexplorer.run.differences import Difference, Verdict
from hloexplorer.run.timing import Timing
from hloexplorer.units import duration_text

_VERDICT_MEANINGS = {
    "identical": "Every bit agrees.",
    "close": "The results differ, within the tolerance.",
    "inconclusive": "The results agree, but that shows little here.",
    "different": "The results differ by more than the tolerance.",
}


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
    inputs: str
    """Where the inputs came from, in words."""
    outputs: tuple[OutputComparison, ...]
    timings: Mapping[str, Timing]
    """Under "before", "after" and "stock". Empty if timing was off."""
    speedup: float | None
    """Before's time over after's, only if it stands out of the noise and the results agree."""
    speedup_over_stock: float | None
    notes: tuple[str, ...]

    def to_json(self) -> str:
        fields = dataclasses.asdict(self)
        for label, timing in self.timings.items():
            fields["timings"][label] |= {"median": timing.median, "quartiles": timing.quartiles}
        return json.dumps(_finite(fields), indent=2)

    def __repr__(self) -> str:
        return f"<Comparison: {self.verdict}, on {self.device}>"

    def __str__(self) -> str:
        parts = [f"{self.verdict}: {verdict_meaning(self)}\n{setting(self)}"]
        parts.append(_aligned(result_rows(self)))
        if self.timings:
            parts.append(_aligned(timing_rows(self)))
        parts.append("\n".join([*speed_sentences(self), *self.notes]))
        return "\n\n".join(filter(None, parts))


def verdict_meaning(result: Comparison) -> str:
    return _VERDICT_MEANINGS[result.verdict]


def setting(result: Comparison) -> str:
    return f"Ran on {result.device} with JAX {result.jax_version}, using {result.inputs}."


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
    rows = [["Module", "Median", "Middle half", "Kernels", "Compile", "Runs"]]
    for label, timing in result.timings.items():
        triton = f" ({timing.triton_kernel_count} Triton)" if timing.triton_kernel_count else ""
        rows.append(
            [
                side_name(label),
                duration_text(timing.median),
                " – ".join(map(duration_text, timing.quartiles)),
                f"{timing.kernel_count}{triton}",
                duration_text(timing.compile_seconds),
                str(len(timing.seconds)),
            ]
        )
    return rows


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


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _finite(value: Any) -> Any:
    """JSON has no infinity, which is the relative error against zero, so that becomes null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
