"""Running two modules: their inputs, how their results differ, and how their times do."""
