import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import entry

import hloexplorer as hx
from hloexplorer.run.inputs import choose_inputs

MODULE = entry("x = f32[2] parameter(0)  pair = (s8[], pred[2]) parameter(1)")


def inputs_for(module, given=None, seed=0, devices=1):
    return choose_inputs([module], given, seed, devices)[0]


def test_a_seed_repeats_and_each_device_gets_its_own_values():
    first, second = inputs_for(MODULE, devices=2)
    assert first[0].tolist() == inputs_for(MODULE, devices=2)[0][0].tolist()
    assert first[0].tolist() != second[0].tolist()
    assert first[0].tolist() != inputs_for(MODULE, seed=1)[0][0].tolist()


@pytest.mark.parametrize(
    ("use", "limit"),
    [
        (lambda table, i: table[i], 7),
        (lambda table, i: jnp.take(table, i, axis=1), 5),
        (lambda table, i: table.at[i].add(1), 7),
        (lambda table, i: jax.vmap(lambda n: jax.lax.dynamic_slice(table[:, 0], (n,), (4,)))(i), 4),
        (lambda table, i: jax.lax.scan(lambda _, n: (0, table[n]), 0, i)[1], 7),
    ],
)
def test_seeded_indices_stay_in_range(use, limit):
    module = hx.from_jax(use, jax.ShapeDtypeStruct((7, 5), "f"), jax.ShapeDtypeStruct((500,), "i"))
    assert set(inputs_for(module)[0][1].tolist()) == set(range(limit))


def test_two_modules_with_different_examples_say_whose_are_used():
    modules = [hx.from_jax(lambda x: -x, value) for value in (1.0, 2.0)]
    ((value,),), origin = choose_inputs(modules, None, 0, 1)
    assert value == 1
    assert "the first module's" in origin


def test_given_values_by_name_or_position_and_by_device():
    (arrays,) = inputs_for(MODULE, [[1, 2], (3, [True, False])])
    assert [(a.dtype.name, a.tolist()) for a in arrays] == [
        ("float32", [1, 2]),
        ("int8", 3),
        ("bool", [True, False]),
    ]
    per_device = inputs_for(MODULE, {"x": np.eye(2)}, devices=2)
    assert [arrays[0].tolist() for arrays in per_device] == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ([[1, 2]], "takes 2 inputs, but was given 1"),
        ({"x": [1, 2, 3]}, r"shape \[3\], not f32\[2\]"),
        ({"xx": 1}, "Did you mean 'x'"),
        ({"x": ["a", "b"]}, "not an array"),
        ({"pair": 1}, "a tuple of 2"),
        ({"pair": (300, [True, True])}, "s8 cannot hold"),
    ],
)
def test_inputs_that_do_not_fit(given, reason):
    with pytest.raises(hx.HloError, match=reason):
        inputs_for(MODULE, given)


def test_a_jax_functions_inputs_go_by_its_arguments_names_and_may_be_keys():
    module = hx.from_jax(lambda key: jax.random.bits(key, (2,)), jax.random.key(0))
    (bits,) = hx.evaluate(module, inputs={"key": jax.random.key(7)}).outputs[0]
    assert bits.tolist() == jax.random.bits(jax.random.key(7), (2,)).tolist()
