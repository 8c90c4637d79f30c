import pytest
from support import gallery

from hloexplorer.ir.collectives import Grid
from hloexplorer.run.notes import run_notes
from hloexplorer.run.sides import choose_sides
from hloexplorer.xla.jobs.comparing import Measurement, RunReport
from hloexplorer.xla.protocol import Platform

CPU, ALONE = Platform("cpu", "cpu", "", 0), Grid()


def notes(seconds=1e-3, platform=CPU, grid=ALONE, plain=False, flags=None, noise=(1,)):
    times = {"before": [seconds * factor for factor in noise], "after": [seconds] * len(noise)}
    compiled = {side: Measurement(1, 1, 0, side, "", plain, [], times[side]) for side in times}
    sides = choose_sides(gallery("softmax"), gallery("softmax"), flags=flags)
    return " ".join(run_notes(RunReport(platform, [], compiled, [2e-5]), sides, grid, 1))


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"seconds": 3e-5}, "mostly launch overhead: doing next to nothing takes 20 µs"),
        (
            {"plain": True, "platform": Platform("gpu", "H100", "0.10.2", 1)},
            "need CUDA, compute capability 8.0 and JAX 0.11",
        ),
        (
            {"platform": Platform("cpu", "cpu", "", 1), "grid": Grid(4)},
            "sees 1 GPU, so it ran on the CPU",
        ),
        ({"noise": (0.5, 1, 2)}, "anywhere from 0.50 to 2.00"),
        ({"flags": ("", "xla_gpu_autotune_level=0")}, "ignores the xla_gpu flags"),
        (
            {"flags": ("", "xla_gpu_autotune_level=0"), "platform": Platform("gpu", "H100", "", 1)},
            "share autotuning results",
        ),
    ],
)
def test_a_note_appears_only_when_it_applies(settings, said):
    assert notes() == ""
    assert said in notes(**settings)
