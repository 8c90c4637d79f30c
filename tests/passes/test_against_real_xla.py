"""XLA's real GPU compiler, compiling for an H100 that is not there, as the oracle."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import H100, triton_fusions

import hloexplorer as hx

pytestmark = pytest.mark.gpu_compiler


def rms_norm(x):
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-6)


def attention(x):
    return jax.nn.softmax(x @ x.swapaxes(-1, -2) / 8) @ x


def transformer_block(x):
    y = x + attention(layer_norm(x))
    return y + jax.nn.gelu(rms_norm(y) @ y[0].T) @ y[0]


def gradient(function):
    return jax.grad(lambda x: jnp.sum(function(x).astype("f") ** 2))


FORWARD = [jax.nn.softmax, jax.nn.log_softmax, layer_norm, rms_norm, attention, transformer_block]
PROGRAMS = {f.__name__: f for f in FORWARD} | {
    f"{f.__name__} gradient": gradient(f) for f in FORWARD
}


def around_the_real_rewriter(function, dtype, folder):
    """The module that goes into XLA's rewriter, and the one that comes out."""
    from jax.experimental import topologies

    devices = topologies.get_topology_desc(
        "h100", "cuda", target_config=H100, topology="1x1x1"
    ).devices
    sharding = jax.sharding.NamedSharding(jax.sharding.Mesh(np.array(devices), "d"), jax.P())
    argument = jax.ShapeDtypeStruct((4, 256, 512), dtype, sharding=sharding)
    jax.jit(function).lower(argument).compile(
        {"xla_dump_to": str(folder), "xla_dump_hlo_pass_re": ".*"}
    )
    # A pass that changes nothing writes no file. The rewriter is the last here that can change any.
    files = sorted(folder.glob("*.hlo_normalization.after_*.txt"))
    fused = [n for n, file in enumerate(files) if "after_triton-softmax-rewriter" in file.name]
    return [hx.load(files[n]) for n in ((fused[0] - 1, fused[0]) if fused else (-1, -1))]


def diamonds(module):
    """What each fusion computes, and in which tiles."""

    def described(fusion):
        body = module.computations[fusion.callees[0]]
        config = json.loads(fusion.attributes["backend_config"])["fusion_backend_config"]
        tiling = [config["block_level_fusion_config"][key] for key in ("output_tiles", "num_warps")]
        producer = module.entry.instructions[fusion.operands[0]]
        ops = sorted(f"{each.opcode} {each.shape}" for each in body.instructions.values())
        return body.root.opcode, producer.opcode, ops, str(tiling)

    return sorted(map(described, triton_fusions(module)))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_we_fuse_the_same_diamonds_in_the_same_tiles(name, dtype, tmp_path):
    given, real = around_the_real_rewriter(PROGRAMS[name], dtype, tmp_path)

    def ours(**options):
        trace = hx.run_passes(
            given, ["triton-softmax-rewriter"], only_fuse_if_profitable=True, **options
        )
        return diamonds(trace.after)

    assert ours(support_16_bit_divide=True) == diamonds(real)
    as_in_january_2025 = [d for d in diamonds(real) if dtype == "float32" or d[0] != "divide"]
    assert ours() == as_in_january_2025

    from_jax = hx.from_jax(PROGRAMS[name], jax.ShapeDtypeStruct((4, 256, 512), dtype))
    whole_pipeline = hx.run_passes(
        from_jax, only_fuse_if_profitable=True, support_16_bit_divide=True
    )
    assert [d[0] for d in diamonds(whole_pipeline.after)] == [d[0] for d in diamonds(real)]
