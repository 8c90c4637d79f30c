"""What the argument of a magic stands for: a file, a Python value, or a call to trace."""

import ast
import linecache
import os
import re
import sys
from itertools import count
from typing import Any

from hloexplorer.compiler.dumps import load_dump
from hloexplorer.errors import HloError
from hloexplorer.loading.files import load
from hloexplorer.loading.sources import as_module
from hloexplorer.notebook.explore import HAVE_EXPLORERS

_LOOKS_LIKE_A_FILE = re.compile(r"[^()\[\]'\"]*\.(hlo|txt|gz)|[./~][^()]*")
_JAX_STAGES = ("jit_lower", "lower", "compile")
_serial = count(1)


def resolve(text: str, namespace: dict[str, Any]) -> Any:
    text = text.strip()
    expression = _expression(text)
    if text not in namespace and os.path.isdir(os.path.expanduser(text)):  # noqa: PTH111, PTH112
        return load_dump(text)
    if _is_file(text, namespace):
        return load(text)
    if expression is None:
        raise HloError(f"Expected a module, a file, or a call such as softmax(x), not {text!r}.")
    try:
        value = _evaluate(expression, text, namespace)
    except HloError:
        raise
    except Exception as error:
        raise HloError(f"Cannot evaluate {text}. {type(error).__name__}: {error}") from error
    return value if isinstance(value, HAVE_EXPLORERS) else as_module(value)


def split_arguments(line: str, namespace: dict[str, Any]) -> list[str]:
    """`A B` as its two parts, each of which may hold spaces; or the line whole, if it is one."""
    line = line.strip()
    gaps = re.finditer(r"\s*,\s*|\s+", line)
    for gap in () if os.path.isfile(line) else gaps:  # noqa: PTH113
        parts = [line[: gap.start()], line[gap.end() :]]
        if all(_is_file(part, namespace) or _expression(part) for part in parts):
            return parts
    return [line]


def _is_file(text: str, namespace: dict[str, Any]) -> bool:
    if text in namespace:
        return False
    # os.path, because Path raises on text that is too long for a file's name.
    return os.path.isfile(text) or bool(  # noqa: PTH113
        _LOOKS_LIKE_A_FILE.fullmatch(text) and not re.search(r"\.(hlo|txt|gz)\s", text)
    )


def _expression(text: str) -> ast.expr | None:
    try:
        return ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError):
        return None


def _evaluate(expression: ast.expr, text: str, namespace: dict[str, Any]) -> object:
    # Under a name that linecache knows, so that instructions can show this as their source line.
    file = f"<magic {next(_serial)}>"
    linecache.cache[file] = (len(text), None, [text + "\n"], file)

    def run(node: ast.expr, **bound: object) -> Any:
        code = compile(ast.fix_missing_locations(ast.Expression(node)), file, "eval")
        return eval(code, {**namespace, **bound})

    if not isinstance(expression, ast.Call):
        return run(expression)
    function = run(expression.func)
    collect = ast.Call(ast.Name("__collect", ast.Load()), expression.args, expression.keywords)
    args, kwargs = run(collect, __collect=lambda *args, **kwargs: (args, kwargs))
    if not _is_a_jax_call(function, (args, kwargs)):
        return function(*args, **kwargs)
    from hloexplorer.loading.jax_functions import from_jax

    call = ast.parse("__from_jax(__function, *__args, **__kwargs)", mode="eval").body
    return run(call, __from_jax=from_jax, __function=function, __args=args, __kwargs=kwargs)


def _is_a_jax_call(function: object, arguments: object) -> bool:
    """A function of arrays, unless it is one that itself makes a module of them."""
    home = getattr(function, "__module__", None) or ""
    is_a_stage = home.startswith("jax") and getattr(function, "__name__", "") in _JAX_STAGES
    if "jax" not in sys.modules or home.partition(".")[0] == "hloexplorer" or is_a_stage:
        return False
    from hloexplorer.xla.tracing import holds_arrays

    return holds_arrays(arguments)
