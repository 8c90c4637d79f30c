import csv
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import entry, gallery

import hloexplorer as hx
from hloexplorer.xla.ratios import Ratio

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


@pytest.mark.parametrize(
    "name", ["attention", "conv_two_biases", "pipeline_selects", "rms_norm", "softmax"]
)
def test_the_gallery_is_rewritten_and_still_agrees(name):
    trace = hx.run_passes(gallery(name))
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


def test_any_two_steps_are_compared_on_the_example_values():
    module = hx.from_jax(lambda x: jnp.log(jnp.exp(x)) * 1.0, np.array([89, 1], "f"))
    trace = hx.run_passes(module, ["algsimp"])
    culprit = next(n for n, step in enumerate(trace.steps) if "log" in step.rule_name)
    assert len(trace.steps) > 1
    for n in range(len(trace.steps)):
        result = hx.compare(trace, steps=(n + 1, n), timing=False)
        assert result.verdict == ("different" if n == culprit else "identical")
        assert f"the example values. Before: step {n + 1}. After: step {n}." in str(result)


def test_one_module_under_two_sets_of_flags():
    module = hx.from_jax(lambda x: jnp.exp(x)[::-1] * 2, X)
    off = {"xla_disable_hlo_passes": "fusion"}
    result = hx.compare(module, flags=("--xla_cpu_enable_fast_math=false", off), backend="cpu")
    before, after, stock = (timing.kernel_count for timing in result.timings.values())
    assert before == stock < after
    assert "After: xla_disable_hlo_passes=fusion." in str(result)


def test_flags_that_change_only_the_machine_code_can_give_a_speedup(monkeypatch):
    monkeypatch.setattr(Ratio, "stands_out", True)
    result = hx.compare(unary("abs"), flags=({}, {"xla_backend_optimization_level": 0}))
    assert result.speedup is not None
    assert "left the compiled HLO the same" in str(result)
    assert hx.compare(unary("abs"), flags=({}, {})).speedup is None


def test_exports_hold_the_figures_the_device_and_the_versions():
    result = hx.compare(unary("abs", 4096), flags=("", {"xla_disable_hlo_passes": 'a,"b'}))
    rows = list(csv.DictReader(result.to_csv().splitlines()))
    modules = {row["module"]: row for row in rows if not row["kernel"]}
    assert {n: float(row["median_seconds"]) for n, row in modules.items()} == {
        n: timing.median for n, timing in result.timings.items()
    }
    assert modules["after"]["description"] == """'xla_disable_hlo_passes=a,"b'"""
    assert len(rows) == 6  # Each module has one kernel.
    assert {(row["device"], row["jax_version"]) for row in rows} == {
        (result.device, jax.__version__)
    }
    exported = json.loads(result.to_json())
    assert exported["versions"]["jax"] == jax.__version__
    assert exported["speedup_interval"][0] == float(modules["before"]["speedup_low"])
    assert exported["timings"]["after"]["kernels"][0]["launches"] == 1
    assert result.measured_speedup() is result.measured_speedup()  # Worked out only once.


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
        ([unary("abs")] * 2, {"steps": (0, 1)}, "steps goes with a trace"),
        ([hx.run_passes(unary("abs"))], {"steps": 1}, "two numbers"),
        ([hx.run_passes(unary("abs"))], {"steps": (0, 1)}, "no step 1"),
        ([unary("abs")], {"flags": {"xla_a": 1}}, "two sets"),
        ([unary("abs")], {"flags": ("", 3)}, "dictionary or text"),
        ([unary("abs")], {"flags": ("", "xla_a='")}, "Cannot read the flags"),
        ([unary("abs")], {"flags": ("", "--xla_a 1")}, "'1' is not one of XLA's flags"),
        ([unary("abs")], {"flags": ("", {"xla_a": None})}, "takes true, false"),
        ([unary("abs")], {"flags": ("xla_nope", "")}, "flags for 'before'.*'xla_nope'"),
        (
            [unary("abs")],
            {"flags": (None, {"xla_cpu_enable_fast_math": 7})},
            "flags for 'after'.*'7' is not a valid bool",
        ),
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
