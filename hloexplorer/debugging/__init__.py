"""Finding the step to blame, and cutting out the part of a module that shows it."""
