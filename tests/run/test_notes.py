import pytest
from support import gallery

from hloexplorer.ir.collectives import Grid
from hloexplorer.run.notes import run_notes
from hloexplorer.xla.protocol import Measurement, Platform, RunReport


def notes(seconds=1e-3, platform=Platform("cpu", "cpu", "", 0), grid=Grid(), plain=False):  # noqa: B008
    compiled = {
        side: Measurement(1, 1, 0, side, plain, [], [seconds]) for side in ("before", "after")
    }
    return " ".join(
        run_notes(RunReport(platform, [], compiled, [2e-5]), [gallery("softmax")], grid, ())
    )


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
    ],
)
def test_a_note_appears_only_when_it_applies(settings, said):
    assert notes() == ""
    assert said in notes(**settings)
