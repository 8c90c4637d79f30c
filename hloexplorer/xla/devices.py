"""Which of the worker's devices a job runs on."""

from typing import Any

import jax

from hloexplorer.errors import HloError
from hloexplorer.units import counted
from hloexplorer.xla.protocol import Platform


def choose_devices(backend: str | None, count: int) -> tuple[list[Any], Platform]:
    gpus = [device for device in jax.local_devices() if device.platform == "gpu"]
    if backend == "gpu" and len(gpus) < count:
        raise HloError(
            f"This needs {counted(count, 'GPU')}, and JAX sees {len(gpus)}. For NVIDIA's, install "
            "hloexplorer with its cuda extra."
        )
    on_gpu = backend != "cpu" and len(gpus) >= count
    devices = (gpus if on_gpu else jax.local_devices(backend="cpu"))[:count]
    name = "gpu" if on_gpu else "cpu"
    runtime = " ".join(devices[0].client.platform_version.split())
    return devices, Platform(name, devices[0].device_kind, jax.__version__, len(gpus), runtime)
