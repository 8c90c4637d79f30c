"""Modules from text or bytes of any kind that we read. The kind is told from the content."""

import gzip
import io
import re
import zlib
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING, Literal, TypeAlias, overload

from hloexplorer.errors import HloError, suggestion
from hloexplorer.ir.limits import MAX_INPUT_BYTES
from hloexplorer.ir.module import Module
from hloexplorer.ir.parser import parse_piece
from hloexplorer.ir.pasted import Piece, pieces_of
from hloexplorer.units import size_text

if TYPE_CHECKING:
    from hloexplorer.group.module_group import ModuleGroup

Choice: TypeAlias = str | int | None
"""One of several modules: its name, or its index from 0."""

_GZIP = b"\x1f\x8b"
# A proto starts with field 1, whose tag is a newline. The tags after it are in no text.
_PROTO = re.compile(rb"\n.{0,2000}?[\x00-\x08\x0e-\x1a]", re.DOTALL)
_FILE_NAME = re.compile(r"[^\n=]{1,400}\.(?:hlo|txt|gz|pb|mlir)")
_MODULES_LISTED = 12


@overload
def parse(
    text: str | bytes, *, verify: bool = True, module: Choice = None, group: Literal[False] = False
) -> Module: ...
@overload
def parse(text: str | bytes, *, verify: bool = True, group: Literal[True]) -> "ModuleGroup": ...
def parse(
    text: str | bytes, *, verify: bool = True, module: Choice = None, group: bool = False
) -> "Module | ModuleGroup":
    """Reads HLO or StableHLO text, or the bytes of any file that `load` reads.

    With `verify=False`, wrong shapes and the like are let through. Of several modules, `module`
    chooses one by name or index, and `group=True` gives them all as a `ModuleGroup`.
    """
    if not isinstance(text, str | bytes):
        kind = type(text).__name__
        raise HloError(f"parse takes HLO text or bytes, not {kind}. For a file, use load.")
    if isinstance(text, str) and _FILE_NAME.fullmatch(text):
        raise HloError(f"parse takes HLO text, and {text!r} is a file's name. Use load.")
    return read(text, "", verify=verify, choice=module, group=group)


def read(
    content: str | bytes, file: str, *, verify: bool, choice: Choice, group: bool
) -> "Module | ModuleGroup":
    if group and choice is not None:
        raise HloError("Give module= or group=True, not both.")
    if not group:
        return module_of(chosen_piece(content, file, choice), file, verify)
    from hloexplorer.group.module_group import ModuleGroup

    return ModuleGroup([module_of(piece, file, verify) for piece in _pieces(content, file)])


def chosen_piece(content: str | bytes, file: str, choice: Choice) -> Piece:
    """Gives the text of one module, which may be StableHLO."""
    return _chosen(_pieces(content, file), choice, file)


def _pieces(content: str | bytes, file: str) -> list[Piece]:
    return pieces_of(content if isinstance(content, str) else _text_of(content, file), file)


def read_within_limit(stream: IO[bytes] | gzip.GzipFile, what: str) -> bytes:
    content = stream.read(MAX_INPUT_BYTES + 1)
    check_size(len(content), what)
    return content


def check_size(byte_count: int, what: str) -> None:
    if byte_count > MAX_INPUT_BYTES:
        raise HloError(f"{what} is over the limit of {size_text(MAX_INPUT_BYTES)}.")


def _text_of(content: bytes, file: str) -> str:
    what = file or "The input"
    check_size(len(content), what)
    if content.startswith(_GZIP):
        try:
            with gzip.open(io.BytesIO(content)) as stream:
                content = read_within_limit(stream, f"{what}, unzipped,")
        except (OSError, EOFError, zlib.error) as error:
            raise HloError(f"{what} cannot be unzipped: {error}") from None
    if _PROTO.match(content):
        from hloexplorer.loading.conversions import proto_as_text

        return proto_as_text(content, file)
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise HloError(f"{what}, line {line}: this is not UTF-8 text. Save it as UTF-8.") from None


def module_of(piece: Piece, file: str, verify: bool) -> Module:
    if piece.is_stablehlo:
        from hloexplorer.loading.conversions import stablehlo_as_text

        piece, file = Piece(stablehlo_as_text(piece, file), 1), f"{file} as HLO".lstrip()
    return parse_piece(piece, file, verify=verify)


def _chosen(pieces: Sequence[Piece], choice: Choice, file: str) -> Piece:
    fitting = [each for n, each in enumerate(pieces) if choice in (None, n, each.name)]
    if len(fitting) == 1:
        return fitting[0]
    what = file or "The text"
    if choice is None:
        fault = f"{what} holds {len(pieces):,} modules."
    elif fitting:
        fault = f"{what} holds {len(fitting):,} modules named {choice!r}, so choose by index."
    else:
        hint = suggestion(str(choice), (each.name for each in pieces))
        fault = f"{what} has no module {choice!r}.{hint}"
    listed = [
        f"  {n}: {each.name or '(no name)'}, at line {each.first_line}"
        for n, each in enumerate(pieces[:_MODULES_LISTED])
    ]
    listed += ["  …"] * (len(pieces) > _MODULES_LISTED)
    how = (
        "Choose one with module=NAME_OR_INDEX in load or parse, or with --module in a command. "
        "group=True reads them all as a ModuleGroup."
    )
    raise HloError("\n".join([fault, *listed, how]))
