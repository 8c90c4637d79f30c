"""The jobs that the worker takes, and their replies. Nothing here imports JAX."""
