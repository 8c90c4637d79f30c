"""Finding one's way in a large module or a long trace."""
