"""The versions that a measurement was made with."""

from importlib import metadata
from platform import python_version


def versions() -> dict[str, str]:
    return {name: _installed(name) for name in ("hloexplorer", "jax", "jaxlib")} | {
        "python": python_version()
    }


def _installed(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:  # Run from a checkout.
        return "unknown"
