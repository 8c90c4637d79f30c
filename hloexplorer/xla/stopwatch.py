"""Timing several executables fairly against each other."""

import gc
import random
import time
from collections.abc import Callable, Sequence

_WARM_UP_ROUNDS, _WARM_UP_SECONDS = 5, 0.3
_FEWEST_ROUNDS, _MOST_ROUNDS = 12, 300
_SECONDS_TO_SPEND = 1.5


def interleaved_times(
    runs: Sequence[Callable[[], object]],
    on_round: Callable[[float], None],
    agree: Callable[[float], float],
) -> list[list[float]]:
    """Each run's times. A round times each run once, in a shuffled order, so that a drift in the
    machine's speed, or what the previous run left in the caches, favours none of them.

    `agree` turns how far along this host is into how far along all are, so that they stop together.
    """
    _rounds(runs, 1, _WARM_UP_ROUNDS, _WARM_UP_SECONDS, lambda _: on_round(0), agree)
    gc.disable()
    try:
        return _rounds(runs, _FEWEST_ROUNDS, _MOST_ROUNDS, _SECONDS_TO_SPEND, on_round, agree)
    finally:
        gc.enable()


def _rounds(
    runs: Sequence[Callable[[], object]],
    fewest: int,
    most: int,
    seconds: float,
    on_round: Callable[[float], None],
    agree: Callable[[float], float],
) -> list[list[float]]:
    times: list[list[float]] = [[] for _ in runs]
    shuffler = random.Random(0)  # Every host must draw the same order.
    began = time.perf_counter()
    for done in range(most):
        spent = (time.perf_counter() - began) / seconds
        fraction = agree(min(done / fewest, max(done / most, spent)))
        if fraction >= 1:
            break
        on_round(fraction)
        for index in shuffler.sample(range(len(runs)), len(runs)):
            started = time.perf_counter()
            runs[index]()
            times[index].append(time.perf_counter() - started)
    return times
