"""Protos and StableHLO as HLO text, by way of jaxlib in the worker."""

from hloexplorer.errors import HloError, HloTextError
from hloexplorer.ir.pasted import Piece
from hloexplorer.progress import new_progress
from hloexplorer.xla.client import ask_worker
from hloexplorer.xla.jobs.compiling import FromProto, FromStableHlo, MlirSyntaxFault
from hloexplorer.xla.protocol import Job, Reply

_FIELD_1 = b"\n"
_MOST_WRAPPERS, _LONGEST_VARINT = 2, 5


def proto_as_text(proto: bytes, file: str) -> str:
    """Field 1 of an HloModuleProto is its name, of an HloProto the module, and of an HloSnapshot
    the HloProto. jaxlib reads only the first kind."""
    for _ in range(_MOST_WRAPPERS):
        inner = _first_field(proto)
        proto = inner if inner.startswith(_FIELD_1) else proto
    return _converted(FromProto(proto), file)


def _first_field(message: bytes) -> bytes:
    length = 0
    for place, byte in enumerate(message[1 : 1 + _LONGEST_VARINT]):
        length |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return message[place + 2 : place + 2 + length]
    return b""


def stablehlo_as_text(piece: Piece, file: str) -> str:
    reply = _converted(FromStableHlo(piece.text), file)
    if isinstance(reply, MlirSyntaxFault):
        lines = piece.text.split("\n")
        line = max(1, min(reply.line, len(lines)))
        reason = f"MLIR cannot read this StableHLO: {reply.reason}"
        raise HloTextError(reason, piece.first_line + line - 1, reply.column, lines[line - 1], file)
    return reply


def _converted(job: Job[Reply], file: str) -> Reply:
    try:
        with new_progress() as progress:
            return ask_worker(job, progress)
    except HloError as error:
        raise type(error)(f"{file}: {error}" if file else str(error)) from None
