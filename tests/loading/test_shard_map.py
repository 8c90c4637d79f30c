"""shard_map programs, on devices that are only simulated."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AbstractMesh, AxisType
from jax.sharding import PartitionSpec as P

import hloexplorer as hx

FOLDER = "collective-select-folder"
RNG = np.random.default_rng(0)
WEIGHTS, X = RNG.normal(size=(4, 8, 8)).astype("f"), RNG.normal(size=(8, 8)).astype("f")


def stage(w, x):
    index = jax.lax.axis_index("stage")

    def turn(x, _):
        outgoing = jnp.where(index == 3, -x, jnp.tanh(x @ w[0]))
        to_first = jax.lax.ppermute(outgoing, "stage", [(3, 0)])
        return to_first + jax.lax.ppermute(outgoing, "stage", [(0, 1), (1, 2), (2, 3)]), None

    return jax.lax.scan(turn, x + 0, length=3)[0]


@cache
def pipeline():
    mesh = AbstractMesh((4,), ("stage",), (AxisType.Auto,))
    sharded = jax.shard_map(stage, mesh=mesh, in_specs=P("stage"), out_specs=P("stage"))
    return hx.from_jax(sharded, WEIGHTS, X)


def folds(trace):
    return [step for step in trace.steps if step.pass_name == FOLDER]


def test_the_module_is_one_devices_and_runs_on_the_shards_of_the_examples():
    module = pipeline()
    assert [p.shape.dims for p in module.entry.parameters] == [(1, 8, 8), (2, 8)]
    assert "add_zero" in [step.rule_name for step in hx.run_passes(module).steps]
    parts = X.reshape(4, 2, 8)
    for _ in range(3):
        parts = np.stack([-parts[3], *(np.tanh(parts[n] @ WEIGHTS[n]) for n in range(3))])
    np.testing.assert_allclose([out for (out,) in hx.evaluate(module).outputs], parts, atol=1e-5)


def test_xlas_folder_cannot_see_through_axis_index_and_says_so():
    trace = hx.run_passes(pipeline())
    permute = next(i for i in trace.after.all_instructions() if i.opcode == "collective-permute")
    answer = hx.why_not(trace, FOLDER, permute.name)
    assert not folds(trace)
    assert "cannot see through arithmetic on the partition-id (and)" in str(answer)
    assert "axis_index. Our option evaluate_device_expressions" in str(answer)


def test_our_option_folds_the_pipeline_and_every_device_gets_the_same_values():
    trace = hx.run_passes(pipeline(), evaluate_device_expressions=True)
    assert [step.facts["Branch kept"].partition(".")[0] for step in folds(trace)] == ["neg", "tanh"]
    assert all("Ours, not XLA's" in step.facts for step in folds(trace))
    assert not any(each.opcode == "select" for each in trace.after.all_instructions())
    assert hx.compare(trace, timing=False).outputs[0].as_written.verdict == "identical"


def test_a_mesh_of_two_axes():
    def swap(x):
        is_top = jax.lax.axis_index("row") // 1 % 2 == 0
        return jax.lax.ppermute(jnp.where(is_top, jnp.sin(x), jnp.cos(x)), "row", [(0, 1)])

    mesh, both = AbstractMesh((2, 2), ("row", "column"), (AxisType.Auto,) * 2), P("row", "column")
    module = hx.from_jax(jax.shard_map(swap, mesh=mesh, in_specs=both, out_specs=both), X)
    trace = hx.run_passes(module, evaluate_device_expressions=True)
    assert len(folds(trace)) == 1
    np.testing.assert_allclose(hx.evaluate(trace.after).outputs[3][0], np.sin(X[:4, 4:]), atol=1e-6)


def test_a_mesh_of_devices_that_are_not_there_points_to_an_abstract_one():
    with pytest.raises(hx.HloError, match="AbstractMesh"):
        hx.from_jax(lambda x: jax.make_mesh((64,), ("i",)), X)


def collectives(x):
    gathered = jax.lax.all_gather(x, "stage", tiled=True)
    scattered = jax.lax.psum_scatter(gathered / 3, "stage", tiled=True)
    return scattered + jax.lax.pmax(x, "stage"), jax.lax.all_to_all(x, "stage", 1, 0, tiled=True)


def test_each_kind_of_collective_and_a_blame_in_the_real_compilers_partitioned_modules():
    mesh, rows = AbstractMesh((4,), ("stage",), (AxisType.Auto,)), P("stage")
    sharded = jax.shard_map(collectives, mesh=mesh, in_specs=rows, out_specs=rows)
    sums, swapped = map(
        np.concatenate, zip(*hx.evaluate(hx.from_jax(sharded, X)).outputs, strict=True)
    )
    np.testing.assert_allclose(
        sums, 4 * X / 3 + np.tile(X.reshape(4, 2, 8).max(0), (4, 1)), atol=1e-6
    )
    assert swapped.tolist() == np.concatenate(np.split(X, 4, axis=1)).tolist()
    found = hx.blame(hx.xla_trace(sharded, X, target="cpu"))
    assert found.rule_name == "algsimp"
    assert "the example values" in str(found) and "where the module is partitioned" in str(found)
