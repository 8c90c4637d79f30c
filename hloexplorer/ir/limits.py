"""The limits on what is read. docs/limits.md states them."""

MAX_INPUT_BYTES = 500_000_000
"""A file's size, before and after gzip; for a string, its characters."""
MAX_NESTING = 64
"""How deep tuples, and instructions or computations written inside others, may nest."""
MAX_RANK = 256
MAX_ARRAY_ELEMENTS = 2**63 - 1
MAX_INFERRED_LEAVES = 100_000
"""Of a tuple whose shape is left out. Each such line can double it."""
