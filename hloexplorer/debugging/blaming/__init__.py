"""Finding the step that changed a result, and inside it the instruction and the element."""
