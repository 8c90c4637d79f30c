import numpy as np
import pytest

import hloexplorer as hx
from hloexplorer.passes.examples import example_module

MATVEC = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"


def reason(example, **options):
    steps = hx.run_passes(example_module(example), ["gpu-algebraic-simplifier"], **options).steps
    return steps[0].facts["Why"] if steps else None


@pytest.mark.parametrize(
    ("example", "options", "why"),
    [
        (f"dot(x9998x1000, y1000), {MATVEC}", {}, "its size is 9,999,000, under 10,000,000"),
        (f"dot(x9999x1000, y1000), {MATVEC}", {}, None),
        (
            "dot(x20000000, y20000000), lhs_contracting_dims={0}, rhs_contracting_dims={0}",
            {},
            "both sides are vectors",
        ),
        (f"dot(i9999x1000, j1000), {MATVEC}", {}, "Triton's GEMM cannot take a result of s32"),
        (
            f"dot(x9999x1000, y1000), {MATVEC}, operand_precision={{highest,highest}}",
            {},
            "Triton's GEMM cannot take a raised precision with no algorithm",
        ),
        (f"dot(x9999x1000, y1000), {MATVEC}, algorithm=dot_tf32_tf32_f32", {}, None),
        (
            f"dot(x9999x1000, y1000), {MATVEC}, algorithm=dot_tf32_tf32_f32",
            {"device": "mi200"},
            "Triton's GEMM cannot take dot_tf32_tf32_f32 on this device",
        ),
        (f"dot(x3x4, y), {MATVEC}, algorithm=dot_f16_f16_f32", {}, None),
        (f"dot(x3x4, y), {MATVEC}, operand_precision={{packed_nibble,default}}", {}, None),
        (f"dot(x3x4, y), {MATVEC}", {"is_layout_sensitive": True}, None),
        (f"dot(x3x4, y), {MATVEC}", {"enable_dot_strength_reduction": False}, None),
    ],
)
def test_the_decision_to_reduce_strength(example, options, why):
    assert reason(example, **options) == why


def truncated(x, mask):
    return (x.view("u4") & np.uint32(mask)).view("f4")


def bf16(x):
    return x.astype("bfloat16")


def expected_product(a, b, algorithm):
    """Each algorithm from its definition: the products of parts that it adds, smallest first."""
    mask, narrow = (0xFFFF0000, bf16) if "bf16" in algorithm else (0xFFFFE000, np.asarray)
    if algorithm == "f32_f32_f32":
        return a * b
    if not algorithm.endswith(("x3", "x6")):
        return (
            (bf16(a) * bf16(b)).astype("f4")
            if narrow is bf16
            else truncated(a, mask) * truncated(b, mask)
        )

    def parts(x):
        high = truncated(x, mask)
        middle = truncated(x - high, mask) if algorithm.endswith("x6") else x - high
        return [narrow(part) for part in (high, middle, x - high - middle)]

    pairs = [(1, 1), (0, 2), (2, 0), (0, 1), (1, 0)][0 if algorithm.endswith("x6") else 3 :]
    low = sum((parts(a)[i] * parts(b)[j]).astype("f4") for i, j in pairs)
    return np.where(np.isnan(low), 0, low) + (parts(a)[0] * parts(b)[0]).astype("f4")


@pytest.mark.parametrize(
    "algorithm",
    [
        "f32_f32_f32",
        "bf16_bf16_f32",
        "bf16_bf16_f32_x3",
        "bf16_bf16_f32_x6",
        "tf32_tf32_f32",
        "tf32_tf32_f32_x3",
    ],
)
def test_each_algorithm_has_its_own_multiply(algorithm):
    import jax
    from as_written import Interpreter, device_grid

    module = example_module(f"dot(x50x2, y2), {MATVEC}, algorithm=dot_{algorithm}")
    after = hx.run_passes(module, ["gpu-algebraic-simplifier"]).after
    x = np.zeros((50, 2), "f4")
    x[:, 0] = [np.inf, *np.random.default_rng(0).standard_normal(49)]
    y = np.array([1.2345678, 0], "f4")
    ((result,),) = Interpreter(
        after, device_grid(after), jax.devices("cpu")[0], 1, lambda _: None
    ).run([[x, y]])
    with np.errstate(invalid="ignore"):
        assert (
            result.tolist()
            == expected_product(x[:, 0].copy(), np.full(50, y[0]), algorithm).tolist()
        )
    assert result[0] == np.inf
