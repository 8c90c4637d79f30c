"""How far a pipeline has got, for a progress bar that keeps moving and never goes back."""

from collections.abc import Sized

from hloexplorer.progress import Progress
from hloexplorer.rewrite.pipeline import Pipeline

# Nobody knows how many rounds a fixed point will take. Each is given this share of what is left.
_SHARE_OF_A_ROUND = 0.3


class PipelineProgress:
    """Turns the progress of one pass into that of the whole pipeline."""

    def __init__(self, pipeline: Pipeline, progress: Progress, steps: Sized) -> None:
        self._progress, self._steps = progress, steps
        self._passes = pipeline.passes
        self._stages = [stage for stage in pipeline.stages for _ in stage.passes]
        self._weights = [len(each.rules) ** 0.5 for each in self._passes]

    def report(self, index: int, rounds_done: int, share_of_pass: float) -> None:
        stage = self._stages[index]
        first = next(n for n, each in enumerate(self._stages) if each is stage)
        round_weight = sum(self._weights[first : first + len(stage.passes)])
        done = sum(self._weights[first:index]) + min(share_of_pass, 1) * self._weights[index]
        if stage.fixed_point:
            left = (1 - _SHARE_OF_A_ROUND) ** rounds_done
            done = done * left + round_weight * (1 - left) / _SHARE_OF_A_ROUND
        in_all = [
            weight / _SHARE_OF_A_ROUND if its_stage.fixed_point else weight
            for weight, its_stage in zip(self._weights, self._stages, strict=True)
        ]
        which_round = f", round {rounds_done + 1}" if stage.fixed_point else ""
        message = f"{self._passes[index].name}{which_round}: {len(self._steps):,} steps"
        self._progress.report(message, (sum(in_all[:first]) + done) / (sum(in_all) or 1))
