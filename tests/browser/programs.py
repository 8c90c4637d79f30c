"""Starting Chromium and JupyterLab, for the browser tests and the stepping benchmark."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

from lab import Server
from playwright.sync_api import expect, sync_playwright

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
]
JUPYTER_FLAGS = [
    "--no-browser",
    "--ip=127.0.0.1",
    "--port=0",
    "--LabApp.expose_app_in_browser=True",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]


@contextmanager
def chromium():
    expect.set_options(timeout=30_000)
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


@contextmanager
def jupyter(home):
    """JupyterLab, started as a user starts it."""
    token = secrets.token_hex(16)
    folders = {f"JUPYTER_{kind}_DIR": str(home / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    settings = home / "CONFIG/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    environment = {**os.environ, **folders, "JUPYTER_TOKEN": token, "IPYTHONDIR": str(home / "ipy")}
    command = [sys.executable, "-m", "hloexplorer", "lab", *JUPYTER_FLAGS]
    with (home / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=home, env=environment, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 90
        info_file = home / "RUNTIME" / f"jpserver-{process.pid}.json"
        # Jupyter makes this file empty, and fills it a moment later.
        while not (
            "is running at" in (home / "log").read_text()
            and info_file.exists()
            and info_file.read_text().rstrip().endswith("}")
        ):
            assert process.poll() is None and time.monotonic() < deadline, (
                home / "log"
            ).read_text()
            time.sleep(0.1)
        info = json.loads(info_file.read_text())
        yield Server(f"http://127.0.0.1:{info['port']}", token, home / "hloexplorer-notebooks")
    finally:
        process.terminate()
        process.wait(60)
