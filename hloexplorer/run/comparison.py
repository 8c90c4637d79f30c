"""The outcome of running two modules."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from hloexplorer.run.differences import AGREEING, Difference, Verdict
from hloexplorer.run.records import as_dictionary, csv_text, json_text, records
from hloexplorer.run.tables import (
    kernel_rows,
    result_rows,
    setting,
    speed_sentences,
    timing_rows,
    verdict_meaning,
)
from hloexplorer.run.timing import Timing, time_ratio
from hloexplorer.units import aligned
from hloexplorer.xla.timing.ratios import Ratio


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

    def measured_speedup(self, other: str = "before") -> Ratio | None:
        """With its interval, whether or not it stands out. None if the results do not agree."""
        if not self.timings or self.verdict not in AGREEING:
            return None
        return self._ratios[other]

    @cached_property
    def _ratios(self) -> dict[str, Ratio]:
        """Each takes a bootstrap, and a sweep asks for them again whenever it draws."""
        after = self.timings["after"]
        return {label: time_ratio(timing, after) for label, timing in self.timings.items()}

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
