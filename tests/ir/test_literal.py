import numpy as np
import pytest

import hloexplorer as hx
from hloexplorer.ir import dtypes
from hloexplorer.ir.literal import literal_text, read_literal
from hloexplorer.ir.shape import array_shape
from hloexplorer.xla import jax_api


@pytest.mark.parametrize("dtype", "f16 bf16 f32 f64 f8e5m2 f8e4m3fn c64 s8 s64 u64".split())  # noqa: SIM905
def test_any_bits_survive_our_text_and_xlas(dtype):
    kind = dtypes.numpy_dtype(dtype)
    values = np.frombuffer(np.random.default_rng(0).bytes(600 * kind.itemsize), kind).reshape(
        3, 200
    )
    shape, text = array_shape(dtype, values.shape), literal_text(values, dtype)
    assert read_literal(text, shape).tobytes() == values.tobytes()
    if dtype.startswith(("f8", "c")):
        return  # XLA's own text drops the sign of an f8 zero, and mixes up a complex NaN's parts.
    proto = jax_api.text_to_proto(str(hx.parse(f"c = {shape} constant({text})")))
    from_xla = hx.parse(jax_api.proto_to_text(proto)).entry.root.payload
    assert read_literal(from_xla, shape).tobytes() == values.tobytes()


@pytest.mark.parametrize(
    ("value", "dtype", "text"),
    [
        (0.1, "f32", "0.1"),
        (-0.0, "f32", "-0"),
        (1000, "f32", "1000"),
        (-np.inf, "bf16", "-inf"),
        (np.nan, "f32", "nan"),
        ([True, False], "pred", "{true, false}"),
        (np.zeros((2, 0)), "s32", "{{}, {}}"),
    ],
)
def test_spelling(value, dtype, text):
    assert literal_text(np.asarray(value), dtype) == text
