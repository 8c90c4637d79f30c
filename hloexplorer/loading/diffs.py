"""`diff`, for modules in any of the forms that users have them."""

from hloexplorer.diffing.diff import Diff
from hloexplorer.ir.module import Module
from hloexplorer.loading.sources import as_module


def diff(before: Module, after: Module) -> Diff:
    """The instructions that were added, removed and changed, whatever their names and order."""
    return Diff(as_module(before), as_module(after))
