"""Which function does each job, and how its errors go back to the user's process."""

from collections.abc import Callable
from typing import Any

from hloexplorer.errors import HloError
from hloexplorer.xla.jobs.comparing import CompileForGpu, ProfileLastRun, Run
from hloexplorer.xla.jobs.compiling import CompileWithDump, FromProto, FromStableHlo, RefusedFlags
from hloexplorer.xla.jobs.inspecting import Evaluate, Fetch, Fingerprint, RunCompiled, RunEach
from hloexplorer.xla.protocol import (
    Failure,
    Job,
    Reply,
    Report,
    XlaCrashError,
    XlaRefusalError,
    XlaTimeoutError,
)
from hloexplorer.xla.worker import comparing, converting, dumping
from hloexplorer.xla.worker.as_written import searching, summaries

_HANDLERS: dict[object, Callable[[Any, Report], object]] = {}


def _register(kind: Callable[..., Job[Reply]], handler: Callable[[Any, Report], Reply]) -> None:
    """Its signature has mypy check that the handler gives the reply that the job declares."""
    _HANDLERS[kind] = handler


_register(Run, comparing.run)
_register(ProfileLastRun, comparing.profile_last_run)
_register(CompileForGpu, comparing.compile_for_gpu)
_register(CompileWithDump, dumping.compile_with_dump)
_register(RefusedFlags, comparing.refused_flags)
_register(FromProto, converting.from_proto)
_register(FromStableHlo, converting.from_stablehlo)
_register(Evaluate, summaries.evaluate)
_register(RunEach, searching.run_each)
_register(RunCompiled, searching.run_compiled)
_register(Fingerprint, searching.fingerprint)
_register(Fetch, searching.fetch)


def reply_to(job: Job[Reply], report: Report) -> object:
    """Gives the job's reply, or a `Failure`."""
    try:
        return _HANDLERS[type(job)](job, report)
    except XlaTimeoutError as error:
        return Failure(XlaTimeoutError, str(error))
    except HloError as error:
        return Failure(XlaRefusalError, str(error))
    except Exception as error:
        return Failure(XlaCrashError, f"The run failed: {type(error).__name__}: {error}")
