"""The rewriter's three operations, one at a time. Each takes the pass's options."""

import dataclasses
from typing import Any, NamedTuple

from hloexplorer.ir.module import Module
from hloexplorer.passes.softmax import SOFTMAX_REWRITER, diamond, fusion
from hloexplorer.passes.softmax.triton_support import triton_target
from hloexplorer.progress import Progress
from hloexplorer.rewrite.checks import Checklist, RefusedError
from hloexplorer.rewrite.driver import Driver
from hloexplorer.rewrite.editor import Editor
from hloexplorer.rewrite.graph import Graph
from hloexplorer.rewrite.pipeline import Pass, PassRun, Pipeline, Stage
from hloexplorer.rewrite.running import run_pipeline
from hloexplorer.rewrite.trace import Trace


class DiamondMatch(NamedTuple):
    """The names of a diamond's instructions. If there is none, it is false and has a reason."""

    root: str
    producer: str | None = None
    reduce: str | None = None
    broadcast: str | None = None
    reason: str | None = None

    def __bool__(self) -> bool:
        return self.reason is None


def match_diamond(module: Module, root: str, **options: Any) -> DiamondMatch:
    """The diamond whose root is the named instruction, or the first check that fails."""
    node, target = Graph(module).node_named(root), triton_target(_all_options(options))
    try:
        return _by_name(diamond.match_diamond(Checklist(node), target))
    except RefusedError as refusal:
        return DiamondMatch(node.name, reason=str(refusal.check))


def find_diamonds(module: Module, **options: Any) -> list[DiamondMatch]:
    """Every diamond that tiles can be followed through, producers before consumers."""
    driver = Driver(SOFTMAX_REWRITER, 0, _all_options(options), Editor(Graph(module)), [])
    found = diamond.find_diamonds(driver.computations(), triton_target(driver.options))
    return list(map(_by_name, found))


def fuse_diamond(module: Module, root: str | DiamondMatch, **options: Any) -> Trace:
    """A trace of that one fusion. It has no step if there is no diamond, no tile, or no gain."""
    name = root if isinstance(root, str) else root.root
    triton_target(_all_options(options))

    def fuse_just_that(driver: PassRun) -> None:
        driver.try_rule(fusion.fuse_diamond, driver.graph.node_named(name))

    one_fusion = dataclasses.replace(SOFTMAX_REWRITER, run=fuse_just_that)
    return run_pipeline(module, _pipeline(one_fusion, options), Progress())


def _pipeline(a_pass: Pass, options: dict[str, Any]) -> Pipeline:
    return Pipeline((Stage((a_pass,)),), options)


def _all_options(options: dict[str, Any]) -> dict[str, Any]:
    return _pipeline(SOFTMAX_REWRITER, options).options_for(SOFTMAX_REWRITER)


def _by_name(found: diamond.Diamond) -> DiamondMatch:
    return DiamondMatch(
        found.root.name, found.producer.name, found.reduce.name, found.broadcast.name
    )
