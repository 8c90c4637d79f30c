"""A picture that stands in for a widget wherever the notebook is read without its kernel.

It is an output of its own, because JupyterLab shows an error for a widget whose kernel has gone,
and ignores whatever else that output offers. Its CSS hides it for as long as the widget is there.
"""

from base64 import b64encode
from typing import Any

from IPython.display import display, update_display

_STYLE = """
body:has(.hx-live-ID) :is(.hx-still-ID, .jp-OutputArea-child:has(.hx-still-ID)),
.jp-OutputArea-child:has(+ * .hx-still-ID) > .jupyter-widgets:not(:has(*)) { display: none }
"""
_CAPTION = "<p><small>A saved picture. Run the cell to use the widget.</small></p>"


def as_image(svg: str) -> str:
    """An untrusted notebook and a code host both strip inline SVG."""
    address = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    size = "max-width: 100%; max-height: 720px"
    return f'<img alt="What the widget showed" style="{size}" src="{address}">'


class WithStill:
    """For a widget: list it first among the bases, and write `picture`."""

    _is_displayed = False

    def picture(self) -> str:
        """A standalone SVG, or HTML in which users' text is escaped. The notebook stores it."""
        raise NotImplementedError

    def update_picture(self) -> None:
        """Call this when the user has come to rest on something new."""
        if self._is_displayed:
            widget: Any = self
            update_display(self._still(), raw=True, display_id=widget.model_id)

    def _ipython_display_(self) -> None:
        widget: Any = self
        widget.add_class(f"hx-live-{widget.model_id}")
        if hasattr(widget, "_repr_mimebundle_"):
            bundle = widget._repr_mimebundle_()
            data, metadata = bundle if isinstance(bundle, tuple) else (bundle, {})
            display(data, metadata=metadata, raw=True)
        else:  # ipywidgets 7, as in Colab.
            super()._ipython_display_()  # type: ignore[misc]
        display(self._still(), raw=True, display_id=widget.model_id)
        self._is_displayed = True

    def _still(self) -> dict[str, str]:
        widget: Any = self
        picture, style = self.picture(), _STYLE.replace("ID", widget.model_id)
        if picture.lstrip().startswith(("<svg", "<?xml")):
            picture = as_image(picture)
        content = f'<div class="hx-still hx-still-{widget.model_id}">{picture}{_CAPTION}</div>'
        return {"text/html": f"{content}<style>{style}</style>"}
