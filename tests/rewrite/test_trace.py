import random

import numpy as np
import pytest
from support import DUMPS, dump_trace, formula, gallery, needs_shared

import hloexplorer as hx
from hloexplorer.ir.verifier import verify
from hloexplorer.rewrite.trace import Replay
from hloexplorer.xla import jax_api


def test_any_step_is_rebuilt_alike_from_any_other():
    import jax

    module = hx.from_jax(lambda x: jax.nn.log_softmax(x.T) + 0.0, np.ones((4, 8), "f"))
    text = str(module)
    trace = hx.run_passes(module)
    replay = Replay(trace.before, trace.steps)
    forwards = [replay.seek(n).freeze() for n in range(len(trace.steps) + 1)]
    assert (forwards[0], forwards[-1]) == (trace.before, trace.after)
    assert len(set(forwards)) == len(forwards) > 10
    for n in random.Random(0).choices(range(len(forwards)), k=60):
        assert replay.seek(n).freeze() == trace.module_at(n) == forwards[n]
        assert hx.parse(str(forwards[n])) == forwards[n]
    assert jax_api.text_to_proto(str(trace.after))
    assert str(module) == text


def test_a_step_names_its_pass_rule_and_roles():
    trace = hx.run_passes(gallery("conv_two_biases"), ["gpu-algebraic-simplifier"])
    (step,) = trace.steps
    assert (step.pass_name, step.rule_name) == (
        "gpu-algebraic-simplifier",
        "merge_convolution_biases",
    )
    assert step.roles["features"] == "conv"
    assert step.replacement == ("shifted", trace.after.entry.root_name)


@pytest.mark.parametrize("count", [-1, 3, "1"])
def test_a_step_that_is_not_there(count):
    with pytest.raises(hx.HloError, match="There is no step"):
        hx.run_passes(gallery("softmax")).module_at(count)


def test_a_deep_chain_needs_no_recursion():
    lines = ["v0 = f32[] parameter(0)", "zero = f32[] constant(0)"]
    lines += [f"s{n} = sine(v{n})  v{n + 1} = add(s{n}, zero)" for n in range(3000)]
    trace = hx.run_passes(hx.parse("\n".join(lines)))
    assert len(trace.steps) == 3000
    assert trace.module_at(1500).instruction_count == 6002 - 1500


def test_deeply_nested_calls_need_no_recursion():
    text = "f0 { x = f32[] parameter(0) }\n" + "\n".join(
        f"f{n + 1} {{ x = f32[] parameter(0)  y = f32[] call(x), to_apply=f{n} }}"
        for n in range(2000)
    )
    assert formula(hx.run_passes(hx.parse(text)).after) == "x"


@needs_shared
@pytest.mark.parametrize("name", DUMPS)
def test_real_dumps_go_through_the_default_pipeline(name):
    trace = dump_trace(name)
    assert any(step.rule_name == "fuse_diamond" for step in trace.steps)
    verify(trace.after)
    assert jax_api.text_to_proto(str(trace.after))
    replay = Replay(trace.before, trace.steps)
    assert replay.seek(len(trace.steps)).freeze() == trace.after
    assert replay.seek(0).freeze() == trace.before
