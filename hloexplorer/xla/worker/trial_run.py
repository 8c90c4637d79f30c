"""A program for `doctor`: it computes on JAX's default device, and prints the devices as JSON."""

import json

import jax
import jax.numpy as jnp

if __name__ == "__main__":
    # A device can be listed, and still be unable to compile or to run a library's kernel.
    (jnp.ones((8, 8)) @ jnp.ones((8, 8))).block_until_ready()
    print(json.dumps([(device.platform, device.device_kind) for device in jax.local_devices()]))
