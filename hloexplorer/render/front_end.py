"""The widget's JavaScript and CSS, put together from the files in `widgets/`."""

import re
from functools import cache

from hloexplorer.bundled import bundled_folder
from hloexplorer.render import palette

# anywidget takes one module and users have no bundler, so the files are joined in this order.
_SCRIPTS = (
    "dom.js",
    "camera.js",
    "pane.js",
    "panels.js",
    "kernel.js",
    "lookahead.js",
    "transport.js",
    "search.js",
    "outline.js",
    "saving.js",
    "stage.js",
)
_DARK = ':is([data-jp-theme-light="false"], .vscode-dark, html[theme="dark"])'


def widget_file(name: str) -> str:
    return (bundled_folder("widgets") / name).read_text(encoding="utf-8")


@cache
def script() -> str:
    return "\n".join(map(widget_file, _SCRIPTS))


@cache
def stylesheet(*names: str) -> str:
    """These sheets, after the theme that they all rely on."""
    sheets = "\n".join(map(widget_file, ("theme.css", *names)))
    return f"{palette.theme_css(_DARK)}\n{sheets.replace(':--dark', _DARK)}"


@cache
def light_stylesheet(name: str) -> str:
    """One sheet alone, with the light theme's value in place of each variable."""
    values = dict(reversed(re.findall(r"(--hx-\w+):\s*([^;]+);", stylesheet())))
    return re.sub(r"var\((--hx-\w+)\)", lambda found: values[found[1]], widget_file(name))
