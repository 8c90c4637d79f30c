"""How two modules differ in structure, whatever their names and the order of their lines."""
