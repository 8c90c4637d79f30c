"""The worker process: reads jobs from standard input and writes replies to standard output."""

import os
import pickle
import pkgutil
import queue
import sys
import threading
from contextlib import suppress
from typing import Any

from hloexplorer.errors import HloError
from hloexplorer.xla.protocol import Failure


def _read_jobs(jobs: "queue.SimpleQueue[Any]") -> None:
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    os._exit(0)  # The user's process is gone, so even a job under way must end.


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever XLA prints must not land among the replies.
    jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_read_jobs, args=(jobs,), daemon=True).start()

    def send(reply: object) -> None:
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()

    from hloexplorer.xla import jax_api

    jax_api.configure(host_devices=int(sys.argv[1]))
    while True:
        try:
            job = jobs.get()
            send(pkgutil.resolve_name(job.handler)(job, send))
        except HloError as error:
            send(Failure(str(error)))
        except Exception as error:
            send(Failure(f"The run failed: {type(error).__name__}: {error}"))


if __name__ == "__main__":
    main()
