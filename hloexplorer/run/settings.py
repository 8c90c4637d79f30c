"""Checking the keywords that every kind of run takes."""

import numpy as np

from hloexplorer.errors import HloError

_BACKENDS = {None: None, "cpu": "cpu", "gpu": "gpu", "cuda": "gpu"}


def check_settings(backend: str | None, **numbers: object) -> str | None:
    """Gives the backend by its one name."""
    if backend not in _BACKENDS:
        raise HloError(f"The backend is 'cpu' or 'gpu', not {backend!r}.")
    for name, number in numbers.items():
        kind = int | np.integer if name == "seed" else int | float | np.number
        if number is not None and not (isinstance(number, kind) and number >= 0):
            raise HloError(f"{name} must be zero or more, not {number!r}.")
    return _BACKENDS[backend]
