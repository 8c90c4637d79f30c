"""JupyterLab or Notebook 7, and an explorer in it, as a user handles them."""

import re
import uuid
from pathlib import Path
from typing import NamedTuple

import nbformat
from playwright.sync_api import expect

KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
PRELUDE = "%load_ext hloexplorer\nimport jax, jax.numpy as jnp\nimport hloexplorer as hx"


class Server(NamedTuple):
    url: str
    token: str
    folder: Path


class Lab:
    def __init__(self, server, page):
        self.server = server
        self.page = page

    def open(self, notebook):
        url, token, _ = self.server
        self.page.goto(f"{url}/lab/workspaces/{uuid.uuid4().hex}/tree/{notebook}?token={token}")
        self.wait_for_kernel()
        self.page.evaluate("window.jupyterapp.shell.collapseLeft()")

    def wait_for_kernel(self):
        is_ready = f"{KERNEL}?.connectionStatus === 'connected' && {KERNEL}.status === 'idle'"
        self.page.wait_for_function(is_ready, timeout=90_000)

    def run_cells(self, *cells):
        name = f"{uuid.uuid4().hex[:8]}.ipynb"
        code = [nbformat.v4.new_code_cell(cell) for cell in (PRELUDE, *cells)]
        metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        nbformat.write(
            nbformat.v4.new_notebook(cells=code, metadata=metadata), self.server.folder / name
        )
        self.open(name)
        self.command("notebook:run-all-cells")
        return name

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([n, a]) => { await jupyterapp.commands.execute(n, a) }", [name, arguments]
        )

    def explorer(self, index=0):
        root = self.page.locator(".hx-explorer").nth(index)
        root.scroll_into_view_if_needed(timeout=90_000)
        expect(root.locator(".hx-stage")).to_have_attribute("data-ready", "true")
        return Explorer(root)

    def shut_down_kernel(self):
        self.page.evaluate("window.jupyterapp?.serviceManager.sessions.shutdownAll()")


class Notebook7(Lab):
    """The same server shows it, where the `notebook` package is installed."""

    def open(self, notebook):
        url, token, _ = self.server
        self.page.goto(f"{url}/notebooks/{notebook}?token={token}")
        self.wait_for_kernel()


class Explorer:
    def __init__(self, root):
        self.root = root
        self.stage = root.locator(".hx-stage")
        self.before = root.locator('[data-side="before"]')
        self.after = root.locator('[data-side="after"]')
        self.card = root.locator(".hx-card")
        self.inspector = root.locator(".hx-inspector")

    def press(self, label):
        self.root.locator("button").filter(
            has_text=re.compile(rf"^\s*{re.escape(label)}\s*$")
        ).click()

    def expect_step(self, step):
        expect(self.stage).to_have_attribute("data-step", str(step))

    @property
    def step(self):
        return int(self.stage.get_attribute("data-step"))

    def next(self):
        step = self.step
        self.press("Next")
        self.expect_step(step + 1)

    def node(self, name, pane=None):
        return (pane or self.root).locator(f'.node[data-key$="/{name}"]').first

    def scale(self):
        transform = self.root.locator(".hx-graph svg > g").first.get_attribute("transform")
        return float(re.search(r"scale\(([\d.]+)\)", transform)[1])

    def run(self):
        self.press("Run")
        report = self.root.locator(".hx-report, .hx-error")
        expect(report).to_be_visible(timeout=120_000)
        return report


def is_in_view(node, pane):
    inner, outer = node.bounding_box(), pane.locator(".hx-graph").bounding_box()
    return all(
        outer[start] <= inner[start] and inner[start] + inner[size] <= outer[start] + outer[size]
        for start, size in (("x", "width"), ("y", "height"))
    )
