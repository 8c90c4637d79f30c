"""Telling a mistyped opcode from one of a newer XLA. Both are read, but a typo gets a warning."""

from collections.abc import Iterable

from hloexplorer.errors import suggestion
from hloexplorer.ir.opcodes import KNOWN, synchronous

# These are the names in NumPy and JAX, which are too short to look like HLO's.
_SHORT_NAMES = {
    "cos": "cosine",
    "div": "divide",
    "exp": "exponential",
    "expm1": "exponential-minus-one",
    "log1p": "log-plus-one",
    "max": "maximum",
    "min": "minimum",
    "mul": "multiply",
    "neg": "negate",
    "pow": "power",
    "rem": "remainder",
    "sin": "sine",
    "sub": "subtract",
    "where": "select",
}


def opcode_hint(opcode: str) -> str:
    """Offers the known opcode that an unknown one is near. It is empty for any other."""
    if opcode in KNOWN or synchronous(opcode) in KNOWN:
        return ""
    return suggestion(_SHORT_NAMES.get(opcode, opcode), KNOWN)


def typo_warnings(opcodes: Iterable[str]) -> list[str]:
    hints = {opcode: opcode_hint(opcode) for opcode in dict.fromkeys(opcodes)}
    return [
        f"'{opcode}' is no opcode that we know.{hint}" for opcode, hint in hints.items() if hint
    ]
