"""Passes whose insides we cannot see: a Python function, or a program that reads and prints HLO."""

import inspect
import os
import shlex
import subprocess
from collections.abc import Callable, Sequence
from numbers import Real

from hloexplorer.errors import HloError
from hloexplorer.ir.module import Module
from hloexplorer.ir.parser import parse_file_text
from hloexplorer.rewrite.patterns import ANY
from hloexplorer.rewrite.pipeline import PassRun
from hloexplorer.rewrite.rule import Rule
from hloexplorer.rewrite.site import Site

_ERROR_CHARACTERS = 2000


def run(driver: PassRun) -> None:
    driver.try_rule(driver.a_pass.rules[0], driver.graph.entry.root)


def function_rule(name: str, function: Callable[[Module], Module | str]) -> Rule:
    if not callable(function):
        raise HloError(f"function= takes a function from a module to a module, not {function!r}.")
    explanation = inspect.getdoc(function) or "Your function, on the whole module."
    return _rule(name, "module => function(module)", explanation, function)


def command_rule(
    name: str, command: str | Sequence[str | os.PathLike[str]], timeout: float
) -> Rule:
    if not (isinstance(timeout, Real) and timeout > 0):
        raise HloError(f"timeout is a number of seconds above 0, not {timeout!r}.")
    try:
        words = shlex.split(command) if isinstance(command, str) else list(map(os.fspath, command))
    except (ValueError, TypeError) as error:
        raise HloError(f"Cannot read the command {command!r}: {error}.") from None
    if not words:
        raise HloError("The command is empty.")
    explanation = f"The module as `{shlex.join(words)}` prints it."
    return _rule(
        name, "module => command(module)", explanation, lambda m: _output(words, m, timeout)
    )


def _output(words: list[str], module: Module, timeout: float) -> str:
    command = shlex.join(words)
    try:
        done = subprocess.run(
            words,
            input=str(module),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise HloError(f"`{command}` was stopped after {timeout:g} s. Raise timeout=.") from None
    except OSError as error:
        raise HloError(f"cannot start `{command}`: {error.strerror}.") from None
    if status := done.returncode:
        end = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
        raise HloError(f"`{command}` {end}.\n{done.stderr[-_ERROR_CHARACTERS:]}".strip())
    return done.stdout


def _rule(
    name: str, formula: str, explanation: str, transform: Callable[[Module], Module | str]
) -> Rule:
    def replace_module(at: Site) -> None:
        before = at.edit.graph.freeze()
        result = transform(before)
        if not isinstance(result, Module | str):
            raise HloError(f"it returned {type(result).__name__}, not a module or HLO text")
        after = parse_file_text(str(result), "its output", verify=True)
        at.require(after != before, "it changes the module")
        at.edit.replace_module(after.with_inputs_of(before))

    replace_module.__name__, replace_module.__doc__ = name, explanation
    return Rule(formula, ANY, replace_module, False, "", {}, False, is_users=True)
