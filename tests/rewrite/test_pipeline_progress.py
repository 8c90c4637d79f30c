import gc

import pytest
from support import entry

import hloexplorer as hx
from hloexplorer.progress import CancelledError, Progress, reporting_to

LINKS = "\n".join(f"x{n + 1} = f32[] copy(x{n})" for n in range(5000))
CHAIN = entry(f"x0 = f32[] parameter(0)\n{LINKS}\ny = f32[] sine(x5000)")


class Recorder(Progress):
    def __init__(self, stop_at=None):
        super().__init__()
        self.reports, self.stop_at = [], stop_at

    def report(self, message, fraction):
        self.reports.append((message, fraction))
        if self.stop_at and self.stop_at in message:
            raise CancelledError


def test_the_bar_moves_within_a_pass_and_never_goes_back():
    recorder = Recorder()
    with reporting_to(recorder):
        hx.run_passes(CHAIN)
    fractions = [fraction for _, fraction in recorder.reports]
    assert fractions == sorted(fractions)
    assert fractions[0] == 0 and 0.9 < fractions[-1] <= 1
    assert (
        len({f for message, f in recorder.reports if "algebraic-simplifier, round 1" in message})
        == 3
    )


def test_a_pass_can_be_stopped_part_way_and_the_collector_is_left_as_it_was():
    thresholds = gc.get_threshold()
    with reporting_to(Recorder(stop_at=": 640 steps")), pytest.raises(CancelledError):
        hx.run_passes(CHAIN)
    assert gc.get_threshold() == thresholds
