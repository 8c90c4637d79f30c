"""HLO as immutable values: shapes, literals, instructions and modules; parse, print, verify."""
