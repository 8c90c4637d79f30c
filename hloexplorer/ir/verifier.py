"""Checks that a module is well formed: its structure, and the shapes of the ops we know."""

from collections.abc import Hashable, Mapping

from hloexplorer.errors import HloError
from hloexplorer.ir.inference import ShapeError, infer_shape
from hloexplorer.ir.module import Computation, Instruction, Module
from hloexplorer.ir.scanner import Scanner
from hloexplorer.ir.shape import UNBOUNDED, Shape


class IllFormedError(HloError):
    def __init__(self, reason: str, position: int = 0) -> None:
        super().__init__(reason)
        self.position = position


def verify(module: Module) -> None:
    """Raises IllFormedError at the first fault."""
    checked: set[Hashable] = set()
    earlier: dict[str, Computation] = {}
    for computation in module.computations.values():
        _verify_parameter_numbers(computation)
        shapes: dict[str, Shape] = {}
        for instruction in computation.instructions.values():
            for name in instruction.operands + instruction.control_predecessors:
                if name not in shapes:
                    raise _fault(instruction, f"it comes before '{name}', which it needs")
            operands = [shapes[name] for name in instruction.operands]
            # A dump repeats a few signatures thousands of times, and the parser shares their parts.
            signature = (
                instruction.opcode,
                instruction.payload,
                id(instruction.attributes),
                id(instruction.shape),
                *map(id, operands),
            )
            if signature not in checked:
                verify_instruction(instruction, operands, earlier)
                checked.add(signature)
            shapes[instruction.name] = instruction.shape
        earlier[computation.name] = computation
    _verify_entry_layout(module)


def verify_instruction(
    instruction: Instruction, operands: list[Shape], computations: Mapping[str, Computation]
) -> None:
    for name in instruction.callees:
        if name not in computations:
            raise _fault(instruction, f"it calls '{name}', which is not defined before it")
    if any(UNBOUNDED in shape.dims for shape in (instruction.shape, *operands)):
        return
    try:
        expected = infer_shape(instruction, operands, computations)
    except ShapeError as error:
        raise _fault(instruction, str(error)) from None
    if not expected.compatible(instruction.shape):
        gives, says = expected.text(layout=False), instruction.shape.text(layout=False)
        raise _fault(instruction, f"this {instruction.opcode} gives {gives}, not {says}")


def _fault(instruction: Instruction, reason: str) -> IllFormedError:
    return IllFormedError(f"'{instruction.name}': {reason}", instruction.position)


def _verify_parameter_numbers(computation: Computation) -> None:
    for expected, parameter in enumerate(computation.parameters):
        number = int(parameter.payload)
        if number < expected:
            raise _fault(parameter, f"'{computation.name}' already has a parameter({number})")
        if number > expected:
            raise _fault(parameter, f"'{computation.name}' has no parameter({expected}) before it")


def _verify_entry_layout(module: Module) -> None:
    text = module.attributes.get("entry_computation_layout")
    if text is None:
        return
    scanner = Scanner(text)
    try:
        scanner.expect("{")
        declared = list(scanner.shape().elements)
        scanner.expect("->")
        declared.append(scanner.shape())
    except HloError:
        raise IllFormedError("entry_computation_layout must read {(shapes)->shape}") from None
    actual = [*module.entry.parameters, module.entry.root]
    if len(declared) != len(actual):
        counts = f"{len(declared) - 1} parameters, but '{module.entry_name}' has {len(actual) - 1}"
        raise IllFormedError(f"entry_computation_layout lists {counts}")
    for shape, instruction in zip(declared, actual, strict=True):
        if not shape.compatible(instruction.shape):
            raise _fault(instruction, f"the header's entry_computation_layout says {shape}")
