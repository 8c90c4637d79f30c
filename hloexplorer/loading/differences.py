"""`diff`, for modules in any of the forms that users have them."""

from hloexplorer.ir.module import Module
from hloexplorer.loading.sources import as_module
from hloexplorer.rewrite.diffing.diff import Diff


def diff(before: Module, after: Module) -> Diff:
    """The instructions that were added, removed and changed, whatever their names and order."""
    return Diff(as_module(before), as_module(after))
