"""Patterns, rules, the driver that applies them, and the traces that record it."""
