"""The user's side of the worker. XLA aborts on some modules, and the user's kernel must live."""

import atexit
import os
import pickle
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

from hloexplorer.progress import Progress
from hloexplorer.xla.protocol import (
    Failure,
    Job,
    Reply,
    Status,
    XlaCrashError,
    XlaTimeoutError,
    child_environment,
    loop_message,
)

_POLL_SECONDS = 0.05
_FATAL_LINE = re.compile(r"^F\d{4} .*|^.*(?:Check failed|LLVM ERROR|bad_alloc|Error: ).*", re.M)
_LOST_A_HOST = "distributed service detected fatal errors"


class _Worker:
    def __init__(self, host_devices: int) -> None:
        self.host_devices = host_devices
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "hloexplorer.xla.worker", str(host_devices)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=child_environment(),
            start_new_session=True,  # An interrupt is ours to handle, not the worker's.
        )
        self._replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._read_replies, daemon=True).start()

    def _read_replies(self) -> None:
        assert self.process.stdout
        with self.process.stdout as replies, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._replies.put(pickle.load(replies))
        self._replies.put(None)

    def ask(self, job: Job[Reply], progress: Progress) -> Reply | Failure:
        assert self.process.stdin
        status = Status("Starting JAX", 0)
        progress.report(status.message, status.fraction)
        with suppress(BrokenPipeError):  # Its death is reported below, with the cause.
            pickle.dump(job, self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()
        last_heard = time.monotonic()
        while True:
            progress.report(status.message, status.fraction)
            try:
                reply = self._replies.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                allowed = status.seconds_allowed
                if allowed and time.monotonic() - last_heard > allowed:
                    reason = status.if_overdue or loop_message("A compiled loop", allowed)
                    raise XlaTimeoutError(reason) from None
                continue
            if reply is None:
                raise XlaCrashError(self._cause_of_death(status))
            if not isinstance(reply, Status):
                return cast("Reply | Failure", reply)
            status, last_heard = reply, time.monotonic()

    def _cause_of_death(self, status: Status) -> str:
        code = self.process.wait()
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 100_000))
        log = self._log.read().decode(errors="replace")
        if _LOST_A_HOST in log:
            return f"Another host stopped, or cannot be reached. The last step: {status.message}."
        how = f"signal {signal.Signals(-code).name}" if code < 0 else f"exit status {code}"
        cause = _FATAL_LINE.findall(log)[-1:] or log.strip().splitlines()[-3:]
        if how == "signal SIGKILL":
            cause = ["The system does that to a process when memory runs out."]
        return "\n".join(
            [f"XLA's process ended with {how}. Its last step: {status.message}.", *cause]
        )

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self._log.close()
        with suppress(BrokenPipeError):
            assert self.process.stdin
            self.process.stdin.close()


_worker: _Worker | None = None
_one_job_at_a_time = threading.RLock()


@contextmanager
def sole_use_of_worker(progress: Progress) -> Iterator[None]:
    """Within this, no other thread's job comes between this thread's."""
    while not _one_job_at_a_time.acquire(timeout=_POLL_SECONDS):
        progress.report("Waiting for another run to finish", 0)
    try:
        yield
    finally:
        _one_job_at_a_time.release()


def ask_worker(job: Job[Reply], progress: Progress, host_devices: int = 1) -> Reply:
    """Does the job in the worker, which is started if need be and then kept for the next.

    It fails with an `XlaRefusalError`, an `XlaCrashError` or an `XlaTimeoutError`.
    """
    global _worker
    with sole_use_of_worker(progress):
        if _worker and (
            job.needs_own_worker
            or _worker.host_devices < host_devices
            or _worker.process.poll() is not None
        ):
            release_worker()
        try:
            _worker = _worker or _Worker(host_devices)
            reply = _worker.ask(job, progress)
        except BaseException:
            release_worker()  # It may be in the middle of the job, and XLA cannot be interrupted.
            raise
        if job.needs_own_worker:
            release_worker()
    if isinstance(reply, Failure):
        raise reply.kind(reply.message)
    return reply


@atexit.register
def release_worker() -> None:
    """Ends the worker, and so frees the memory that it holds on the host and the GPU."""
    global _worker
    worker, _worker = _worker, None
    if worker:
        worker.stop()
