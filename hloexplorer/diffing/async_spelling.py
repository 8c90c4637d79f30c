"""XLA prints one asynchronous op in two ways: `all-gather-start`, or an `async-start` that calls
an `all-gather`. Where two modules differ in that, both get the short spelling."""

import dataclasses
from collections.abc import Set

from hloexplorer.ir.module import Computation, Instruction, Module
from hloexplorer.ir.opcodes import synchronous
from hloexplorer.ir.shape import Shape


def spelled_alike(a: Module, b: Module) -> tuple[Module, Module]:
    short_a, short_b = (
        {synchronous(i.opcode) for i in m.all_instructions() if i.opcode.endswith("-start")}
        for m in (a, b)
    )
    mixed = (_wrapped_opcodes(a) & short_b) | (_wrapped_opcodes(b) & short_a)
    return (_shortened(a, mixed), _shortened(b, mixed)) if mixed else (a, b)


def _wrapped_opcodes(module: Module) -> set[str]:
    wrapped = (_wrapped(each, module) for each in module.all_with_opcode("async-start"))
    return {each.opcode for each in wrapped if each}


def _wrapped(start: Instruction, module: Module) -> Instruction | None:
    """Gives the op that an `async-start` calls, if that is all that it does."""
    if start.opcode != "async-start" or not start.callees:
        return None
    body = module.computations[start.callees[0]]
    takes_parameters = body.root.operands == tuple(each.name for each in body.parameters)
    is_alone = len(body.instructions) == len(body.parameters) + 1
    return body.root if takes_parameters and is_alone else None


def _shortened(module: Module, opcodes: Set[str]) -> Module:
    unwrapped: set[str] = set()

    def shortened(computation: Computation) -> Computation:
        done: dict[str, Instruction] = {}
        for name, each in computation.instructions.items():
            if (inner := _wrapped(each, module)) and inner.opcode in opcodes:
                unwrapped.add(each.callees[0])
                own = each.with_attributes({"calls": None}).attributes
                settings = {**inner.attributes, **own}
                each = each._replace(opcode=f"{inner.opcode}-start", attributes=settings)
            elif each.opcode in ("async-update", "async-done") and each.operands:
                stem = synchronous(done[each.operands[0]].opcode)
                if stem in opcodes:
                    each = each.with_attributes({"calls": None})
                    each = each._replace(opcode=each.opcode.replace("async", stem))
            if each.opcode.endswith("-start") and synchronous(each.opcode) in opcodes:
                # Each spelling has its own shape, which only repeats the operands and the result.
                each = each._replace(shape=Shape("token"))
            done[name] = each
        return dataclasses.replace(computation, instructions=done)

    computations = {name: shortened(each) for name, each in module.computations.items()}
    instructions = (i for each in computations.values() for i in each.instructions.values())
    unwrapped -= {name for each in instructions for name in each.callees}
    kept = {name: each for name, each in computations.items() if name not in unwrapped}
    return dataclasses.replace(module, computations=kept)
