"""Asking a pass about a module without running it."""

from typing import Any

from hloexplorer.errors import HloError
from hloexplorer.ir.module import Module
from hloexplorer.passes.registry import PassChoice, build_pipeline, pass_named
from hloexplorer.rewrite.explanations import Explanation, NearMisses
from hloexplorer.rewrite.match_finder import MatchFinder
from hloexplorer.rewrite.pipeline import Pass
from hloexplorer.rewrite.trace import Trace


def why_not(
    module: Module | Trace, pass_name: PassChoice, instruction: str, **options: Any
) -> Explanation:
    """The checks that the pass makes on this instruction, in order, up to the one that fails."""
    if not isinstance(instruction, str):
        raise HloError(f"why_not takes an instruction's name, not {type(instruction).__name__}.")
    a_pass = pass_named(pass_name)
    return _finder(module, a_pass, options).explain(a_pass, instruction)


def near_misses(module: Module | Trace, pass_name: PassChoice, **options: Any) -> NearMisses:
    """What the pass almost rewrites, summed up by reason."""
    a_pass = pass_named(pass_name)
    return _finder(module, a_pass, options).near_misses(a_pass)


def _finder(source: Module | Trace, a_pass: Pass, options: dict[str, Any]) -> MatchFinder:
    if isinstance(source, Trace):
        inherited = source.pipeline.options_for(a_pass)
        own_rules = [rule.name for rule in a_pass.rules]
        inherited["disabled_rules"] = [n for n in source.pipeline.disabled_rules if n in own_rules]
        source, options = source.after, {**inherited, **options}
    if not isinstance(source, Module):
        raise HloError(f"Expected a Module or a Trace, not {type(source).__name__}.")
    return MatchFinder(source, build_pipeline([a_pass], False, options))
