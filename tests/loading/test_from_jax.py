from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import formula

import hloexplorer as hx
from hloexplorer.ir.source import source_location

X = np.arange(6, dtype="f").reshape(2, 3)


def parameter_shapes(module):
    return [parameter.shape.text(layout=False) for parameter in module.entry.parameters]


def total(x, axis, scale=1.0):
    return x.sum(axis) * scale


def test_pytrees_and_keywords_become_parameters_with_their_values():
    module = hx.from_jax(lambda tree, unused, *, by: tree["w"] * by, {"w": X, "b": X[0]}, 7, by=2.5)
    assert parameter_shapes(module) == ["f32[3]", "f32[2,3]", "s32[]", "f32[]"]
    assert [value.tolist() for value in module.example_inputs] == [[0, 1, 2], X.tolist(), 7, 2.5]
    assert [value.dtype.name for value in module.example_inputs[2:]] == ["int32", "float32"]


@pytest.mark.parametrize(
    "trace_it",
    [
        lambda: hx.from_jax(total, X, 1, static_argnums=1),
        lambda: hx.from_jax(total, X, axis=1, static_argnames="axis"),
        lambda: hx.from_jax(total, X, 1, static_argnames=["axis"]),
        lambda: hx.from_jax(jax.jit(total, static_argnums=1), X, axis=1),
        lambda: hx.from_jax(partial(total, axis=1), X),
        lambda: hx.from_jax(total, X, axis=1),
    ],
)
def test_static_arguments(trace_it):
    module = trace_it()
    assert parameter_shapes(module) == ["f32[2,3]"]
    assert module.entry.root.shape.dims == (2,)
    assert module.example_inputs[0].tolist() == X.tolist()


def test_a_jitted_function_drops_unused_arguments_and_their_values():
    module = hx.from_jax(jax.jit(lambda a, b: -b), X, X[1])
    assert [value.tolist() for value in module.example_inputs] == [[3, 4, 5]]


def test_shapes_alone_and_random_keys():
    shape = jax.ShapeDtypeStruct((4,), jnp.bfloat16)
    module = hx.from_jax(lambda x, key: x + jax.random.normal(key), shape, jax.random.key(5))
    assert parameter_shapes(module) == ["bf16[4]", "u32[2]"]
    assert module.example_inputs[0] is None
    assert module.example_inputs[1].tolist() == [0, 5]


def test_later_changes_to_an_argument_do_not_reach_the_module():
    mine = X.copy()
    module = hx.from_jax(jnp.negative, mine)
    mine[:] = -1
    assert module.example_inputs[0].tolist() == X.tolist()


@pytest.mark.parametrize(
    ("function", "kept"),
    [
        (lambda x: x + 0, "add(x.1, broadcast(0))"),
        (lambda x: 1.0 * x, "multiply(broadcast(1), x.1)"),
        (
            lambda x: (x - jnp.zeros_like(x)) / 1,
            "divide(subtract(x.1, broadcast(0)), broadcast(1))",
        ),
        (lambda x: (n := x.astype(int)) - n, "subtract(convert(x.1), convert(x.1))"),
        (lambda x: (n := x.astype(int)) < n, "compare(convert(x.1), convert(x.1))"),
        (lambda x: x.T.T, "transpose(transpose(x.1))"),
        (lambda x: jnp.concatenate([x, x])[: len(x)], "slice(concatenate(x.1, x.1))"),
        (lambda x: jax.lax.complex(x, x).real, "real(complex(x.1, x.1))"),
        (
            lambda x: jax.lax.select(jnp.ones(x.shape, bool), x, -x),
            "select(broadcast(true), x.1, negate(x.1))",
        ),
        (lambda x: jax.lax.optimization_barrier(x), "opt-barrier(x.1)"),
    ],
)
def test_identities_are_kept_and_so_are_the_users_own_barriers(function, kept):
    assert formula(hx.from_jax(function, X)) == kept


def test_an_identity_inside_a_loop_is_kept():
    module = hx.from_jax(lambda x: jax.lax.fori_loop(0, 3, lambda _, y: y + 0.0, x), X)
    assert "opt-barrier" not in str(module)
    assert "add_zero" in [step.rule_name for step in hx.run_passes(module).steps]


def test_source_lines_are_kept_through_rewrites():
    def halved(x):
        return x / 2

    after = hx.run_passes(hx.from_jax(halved, X)).after
    location = source_location(after.entry.root, after)
    assert (after.entry.root.opcode, location.file, location.code()) == (
        "multiply",
        __file__,
        "return x / 2",
    )


def test_large_constants_are_not_elided():
    assert "97, 98, 99" in str(hx.from_jax(lambda x: x + np.arange(100), np.ones(100, "i")))


def test_a_large_array_that_is_closed_over_keeps_its_values():
    module = hx.from_jax(lambda x: x + np.arange(1000), np.ones(1000, "i"))
    doubled = hx.from_jax(lambda x: x + 2 * np.arange(1000), np.ones(1000, "i"))
    assert module.example_inputs[-1].tolist() == [1] * 1000
    result = hx.compare(module, doubled, timing=False)
    assert result.outputs[0].as_written.max_absolute == 999


def test_lowered_and_compiled():
    lowered = jax.jit(lambda x: jnp.sin(x + 0)).lower(X)
    text = lowered.as_text()
    assert formula(hx.from_jax(lowered)).startswith("sine(add(")
    assert lowered.as_text() == text
    assert hx.from_jax(lowered.compile()).attributes["is_scheduled"] == "true"


def test_a_function_that_fails_is_an_hlo_error_with_jaxs_reason():
    with pytest.raises(
        hx.HloError, match=r"cannot trace <lambda>.*contracting dimensions(?s:.*)x @ x"
    ):
        hx.from_jax(lambda x: x @ x, X)
