"""Several modules, one for each device, that talk over channels."""
