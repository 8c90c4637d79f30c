"""Running a module one instruction at a time, so that it means exactly what it says."""

from hloexplorer.xla.worker.as_written.interpreter import Interpreter

__all__ = ["Interpreter"]
