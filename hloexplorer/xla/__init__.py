"""The user's side of XLA: tracing JAX functions, and sending jobs to the worker process.

`portable/` restates HLO as HLO without JAX. `worker/` runs only in the child process.
"""
