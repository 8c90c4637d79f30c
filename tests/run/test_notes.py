import pytest
from support import gallery

from hloexplorer.ir.collectives import Grid
from hloexplorer.run.notes import run_notes
from hloexplorer.run.sides import choose_sides
from hloexplorer.xla.protocol import Measurement, Platform, RunReport

CPU, ALONE = Platform("cpu", "cpu", "", 0), Grid()


def notes(seconds=1e-3, platform=CPU, grid=ALONE, plain=False, flags=None):
    compiled = {
        side: Measurement(1, 1, 0, side, plain, [], [seconds]) for side in ("before", "after")
    }
    sides = choose_sides(gallery("softmax"), gallery("softmax"), flags=flags)
    return " ".join(run_notes(RunReport(platform, [], compiled, [2e-5]), sides, grid, 1))


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"seconds": 3e-5}, "mostly launch overhead: doing next to nothing takes 20 µs"),
        (
            {"plain": True, "platform": Platform("gpu", "H100", "0.10.2", 1)},
            "need CUDA and JAX 0.11",
        ),
        (
            {"platform": Platform("cpu", "cpu", "", 1), "grid": Grid(4)},
            "sees 1 GPU, so it ran on the CPU",
        ),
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
