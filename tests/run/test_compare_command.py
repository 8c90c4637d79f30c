import csv

import pytest
from support import GALLERY

from hloexplorer.cli import main


@pytest.mark.parametrize(
    ("options", "described"),
    [
        (["--steps", "1", "0"], ["step 1", "step 0"]),
        (
            [
                "--xla-after",
                "xla_cpu_enable_fast_min_max=false",
                "--xla-after=--xla_dump_hlo_as_text=false",
            ],
            ["the default flags", "xla_cpu_enable_fast_min_max=false xla_dump_hlo_as_text=false"],
        ),
    ],
)
def test_steps_and_flags_as_csv(options, described, capsys):
    assert main(["compare", str(GALLERY / "rms_norm.hlo"), "--csv", "--no-timing", *options]) == 0
    rows = csv.DictReader(capsys.readouterr().out.splitlines())
    assert [row["description"] for row in rows] == described
