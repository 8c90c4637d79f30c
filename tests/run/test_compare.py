import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import GALLERY, entry, gallery

import hloexplorer as hx

X = np.random.default_rng(0).standard_normal((64, 256), "f")


def unary(opcode, size=4):
    return entry(f"x = f32[{size}] parameter(0)  y = {opcode}(x)")


def test_softmax_before_and_after_on_the_cpu():
    result = hx.compare(hx.run_passes(hx.from_jax(jax.nn.softmax, X)), backend="cpu")
    assert result.verdict in ("identical", "close")
    assert (result.backend, result.inputs) == ("cpu", "the example values")
    assert list(result.timings) == ["before", "after", "stock"]
    for timing in result.timings.values():
        assert 0 < timing.quartiles[0] <= timing.median <= timing.quartiles[1]
        assert timing.kernel_count >= 1
        assert timing.compile_seconds > 0
    assert "The CPU ran the Triton fusions as plain ops" in str(result)
    assert (
        json.loads(result.to_json())["timings"]["after"]["median"] == result.timings["after"].median
    )


def test_rms_norm_before_and_after():
    def rms_norm(x):
        return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-6)

    trace = hx.run_passes(hx.from_jax(rms_norm, X[:3, None, :100]))
    assert hx.compare(trace, timing=False).verdict in ("identical", "close")


@pytest.mark.parametrize("path", sorted(GALLERY.iterdir()), ids=lambda path: path.name)
def test_the_gallery_is_rewritten_and_still_agrees(path):
    trace = hx.run_passes(hx.load(path))
    assert trace.changed
    assert hx.compare(trace, timing=False).verdict in ("identical", "close")


def test_the_pipeline_runs_on_four_devices():
    result = hx.compare(hx.run_passes(gallery("pipeline_selects")), backend="cpu", timing=False)
    assert (result.verdict, result.device) == ("identical", "the CPU (4 host devices)")


def test_the_verdict_is_the_worse_of_as_written_and_compiled():
    trace = hx.run_passes(hx.from_jax(lambda x: x + 0.0, np.array([-0.0, 1], "f")))
    result = hx.compare(trace)
    (output,) = result.outputs
    assert (output.as_written.verdict, output.compiled.verdict) == ("close", "identical")
    assert result.verdict == "close"
    assert result.speedup is None
    assert "Before and after compiled to the same thing." in result.notes


def test_a_difference_is_measured_and_gets_no_speedup():
    result = hx.compare(unary("abs"), unary("negate"), inputs=[[-1, -2, 3, 0.5]])
    assert (result.verdict, result.speedup) == ("different", None)
    assert (result.outputs[0].compiled.max_absolute, result.outputs[0].as_written.max_relative) == (
        6,
        2,
    )
    assert "No speed-up is given" in str(result)
    assert hx.compare(unary("abs"), unary("negate"), atol=100, timing=False).verdict == "close"


def test_agreement_that_shows_nothing_is_inconclusive():
    only_nan = hx.compare(unary("sqrt"), unary("log"), inputs=[-np.ones(4)], timing=False)
    elided = entry("x = f32[99] parameter(0)  y = add(x, f32[99] constant({...}))")
    with_elided = hx.compare(elided, elided, timing=False)
    assert only_nan.verdict == with_elided.verdict == "inconclusive"
    assert "nothing but NaN" in only_nan.notes[0]
    assert "elides" in with_elided.notes[0]


@pytest.mark.parametrize(
    ("arguments", "settings", "reason"),
    [
        ([unary("abs")], {}, "two modules, or one trace"),
        ([unary("abs"), unary("abs", 5)], {}, r"parameter 0: f32\[4\] before, f32\[5\] after"),
        ([unary("abs"), unary("is-finite")], {}, "differ in output 0"),
        ([unary("abs")] * 2, {"backend": "tpu"}, "'cpu' or 'gpu'"),
        ([unary("abs")] * 2, {"rtol": -1}, "rtol must be zero or more"),
        ([unary("abs", 10**13)] * 2, {}, "would need about .* TB of memory"),
        (
            [entry('y = f32[] custom-call(), custom_call_target="mystery"')] * 2,
            {},
            r"cannot run 'y'.*mystery",
        ),
    ],
)
def test_what_cannot_be_compared(arguments, settings, reason):
    with pytest.raises(hx.HloError, match=reason):
        hx.compare(*arguments, **settings)
