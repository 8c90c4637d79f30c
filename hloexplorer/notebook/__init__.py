"""The Jupyter extension: magics, rich display and widgets."""
