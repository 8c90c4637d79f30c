"""How often the timing method finds a speed-up: where there is none, and where there is one."""

import argparse
import statistics
from collections.abc import Iterator

import numpy as np
from measure import print_table

import hloexplorer as hx

SIZE, PRODUCTS, MORE_PRODUCTS = 256, 10, 12
TARGET_SHARE = 19 / 20
# Multiplying by the identity is work that XLA cannot see through, and that changes no result.
INPUTS = {"m": np.eye(SIZE)}


def chain(products: int) -> hx.Module:
    lines = [f"x0 = f32[{SIZE},{SIZE}] parameter(0)", f"m = f32[{SIZE},{SIZE}] parameter(1)"]
    lines += (
        f"x{n + 1} = dot(x{n}, m), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}"
        for n in range(products)
    )
    return hx.parse("\n".join(lines))


def rows(runs: int) -> Iterator[list[str]]:
    cases = (("itself", PRODUCTS, False), ("20% more work", MORE_PRODUCTS, True))
    for title, products, is_slower in cases:
        right, estimates = 0, []
        for seed in range(runs):
            result = hx.compare(chain(products), chain(PRODUCTS), inputs=INPUTS, seed=seed)
            # `speedup` is None for equal executables whatever their times, so ask the statistics.
            ratio = result.measured_speedup()
            assert ratio, f"The results are {result.verdict}."
            right += (result.speedup or 0) > 1 if is_slower else not ratio.stands_out
            estimates.append(ratio.estimate)
        yield [
            title,
            "a speed-up" if is_slower else "no difference",
            f"{right} of {runs}",
            f"{statistics.median(estimates):.2f} ({min(estimates):.2f} to {max(estimates):.2f})",
            "met" if right >= TARGET_SHARE * runs else "missed",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    headings = ["A module against", "Right answer", "Given in", "Median ratio (range)", "19 of 20"]
    print_table(headings, rows(parser.parse_args().runs))


if __name__ == "__main__":
    main()
