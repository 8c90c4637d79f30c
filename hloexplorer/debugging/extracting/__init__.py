"""Cutting out part of a module, or one step, to stand alone."""
