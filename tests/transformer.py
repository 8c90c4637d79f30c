"""A two-layer transformer, small enough to run as written."""

import jax
import jax.numpy as jnp
import numpy as np


def norm(x):
    return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-6)


def transformer(layers, x):
    for w in layers:
        q, k, v = (jnp.einsum("bsd,dhe->bhse", norm(x), w[name]) for name in "qkv")
        attention = jax.nn.softmax(jnp.einsum("bhse,bhte->bhst", q, k) / q.shape[-1] ** 0.5)
        x = x + jnp.einsum("bhse,hed->bsd", attention @ v, w["out"])
        x = x + jax.nn.gelu(norm(x) @ w["up"] + w["bias"]) @ w["down"]
    return x


def arguments():
    rng = np.random.default_rng(0)

    def normal(*shape):
        return (rng.normal(size=shape) / shape[0] ** 0.5).astype("f")

    shapes = {"out": (4, 32, 128), "up": (128, 512), "bias": (512,), "down": (512, 128)}
    shapes |= dict.fromkeys("qkv", (128, 4, 32))
    return [{k: normal(*s) for k, s in shapes.items()} for _ in range(2)], normal(2, 64, 128)
