"""XLA's passes, written as rules. `registry` names them and holds the default pipeline."""
