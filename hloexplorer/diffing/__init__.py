"""How two modules differ, and which instruction of one is which of the other."""
