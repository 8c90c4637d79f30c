"""Everything that touches JAX, and the worker process in which XLA compiles and runs.

`client` and `protocol` are the user's side of the worker and do not import JAX.
"""
