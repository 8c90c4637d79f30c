import jax.numpy as jnp
import numpy as np
import pytest
from support import DUMPS, dump_trace, entry, formula, needs_shared

import hloexplorer as hx
from hloexplorer.xla import jax_api

MODULE = entry("""x = f32[4] parameter(0)  y = f32[4] parameter(1)
    unknown = f32[4] custom-call(x), custom_call_target="mystery"
    two = f32[4] broadcast(f32[] constant(2))  a = multiply(unknown, two)  b = sine(a)  c = cosine(y)
    out = tuple(b, tuple(x, c))""")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"names": "b"}, "sine(a)"),
        ({"names": ["a", "b"]}, "sine(multiply(unknown, broadcast(2)))"),
        ({"names": ["b", "c"]}, "tuple(sine(a), cosine(y))"),
        ({"names": "a", "dependencies": True}, "multiply(custom-call(x), broadcast(2))"),
        ({"output": 2}, "cosine(y)"),
        ({"output": 1}, "x"),
    ],
)
def test_what_is_taken(arguments, expected):
    small = hx.extract(MODULE, **arguments)
    assert formula(hx.parse(str(small))) == expected
    assert jax_api.text_to_proto(str(small))


def test_an_output_keeps_its_example_inputs_and_so_its_values():
    x, y = np.float32([1, 2]), np.float32([3, 4])
    small = hx.extract(hx.from_jax(lambda x, y: (jnp.sin(x), y * y), x, y), output=1)
    assert hx.evaluate(small).outputs[0][0].tolist() == [9, 16]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either names or output"),
        ({"names": "bb"}, "Did you mean 'b'"),
        ({"output": 3}, "has 3"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(hx.HloError, match=message):
        hx.extract(MODULE, **arguments)


def test_a_step_brings_along_what_its_rule_relied_on():
    module = entry("""x = f32[64] parameter(0)
        u = f32[64] custom-call(x), custom_call_target="mystery"
        square = multiply(u, u)  size = abs(square)  out = tuple(size, square)""")
    small = hx.extract(hx.run_passes(module, ["algsimp"]), step=1)
    assert "mystery" not in str(small.before)
    assert hx.compare(small, timing=False).verdict == "identical"


@needs_shared
def test_a_step_of_the_llama_dump_runs_alone():
    trace = dump_trace(DUMPS[0])
    number = 1 + [step.rule_name for step in trace.steps].index("merge_reshapes")
    assert hx.compare(hx.extract(trace, step=number), timing=False).verdict == "identical"


def test_a_rule_that_leaves_results_alone_gets_one_user_and_no_collective():
    module = entry("""x = f32[2,3] parameter(0)
        shared = f32[2,3] collective-permute(x), source_target_pairs={{0,1}}
        turned = f32[3,2]{0,1} transpose(shared), dimensions={1,0}
        y = f32[3,2]{1,0} negate(turned)""")
    small = hx.extract(hx.run_passes(module, ["layout-normalization"]), step=1)
    assert list(small.before.entry.instructions) == ["shared", "turned", "y"]
    assert small.before.entry.parameters[0].name == "shared"
