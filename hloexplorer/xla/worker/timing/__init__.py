"""Timing executables, and the kernels inside them."""
