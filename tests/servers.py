"""Starting a Jupyter server as a user does, and reading its address off the terminal."""

import os
import re
import subprocess
import time
from contextlib import contextmanager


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
        while not (printed := re.search(r"running at:.*?(http://\S+)\s", log.read_text(), re.S)):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield process, printed[1]
    finally:
        process.terminate()
        process.wait(60)
