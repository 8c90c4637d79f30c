"""Files and JAX functions into modules."""
