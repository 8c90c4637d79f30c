"""Restating HLO as other HLO with the same meaning. Nothing here imports JAX."""
