"""Starting a Jupyter server as a user does, and reading its address off the terminal."""

import os
import re
import subprocess
import time
from contextlib import contextmanager, suppress
from socket import create_connection
from urllib.parse import urlsplit


def jupyter_environment(home):
    """Apart from the user's own settings, which are then in `home`/CONFIG."""
    inherited = {name: value for name, value in os.environ.items() if "JUPYTER" not in name}
    folders = {f"JUPYTER_{kind}_DIR": str(home / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    return {**inherited, **folders, "IPYTHONDIR": str(home / "ipython")}


@contextmanager
def serving(command, folder, environment):
    """Gives the process, and the address that it prints."""
    log = folder / "jupyter.log"
    with log.open("w") as file:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=file, stderr=file)
    try:
        deadline = time.monotonic() + 90
        while not (address := _open_address(log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield process, address
    finally:
        process.terminate()
        process.wait(60)


def _open_address(log):
    """Jupyter prints its address a moment before it listens there."""
    if printed := re.search(r"running at:.*?(http://\S+)\s", log, re.S):
        parts = urlsplit(printed[1])
        with suppress(ConnectionRefusedError), create_connection((parts.hostname, parts.port)):
            return printed[1]
    return None
