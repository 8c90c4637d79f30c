"""HLO text, in old or new syntax, into a Module."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cached_property

from hloexplorer.errors import HloError, suggestion
from hloexplorer.ir import attributes as values
from hloexplorer.ir import verifier
from hloexplorer.ir.inference import ShapeError, infer_shape
from hloexplorer.ir.module import CONTROL_PREDECESSORS, Computation, Instruction, Module
from hloexplorer.ir.opcodes import CALLEE_ATTRIBUTES
from hloexplorer.ir.scanner import ARRAY_SHAPE, MAX_NESTING, NAME, Scanner, on_one_line
from hloexplorer.ir.shape import Shape

_TERMINAL_COLOUR = re.compile(r"\x1b\[[0-9;]*+[mK]")
_HEADER = re.compile(r"HloModule\b")
_ENTRY = re.compile(r"ENTRY\s+(?=[%\w])")
_ROOT = re.compile(r"ROOT\s+(?=[%\w])")
_TABLE = re.compile(r"(FileNames|FunctionNames|FileLocations|StackFrames)\b(?!\s*[({=.\-])")
_TABLE_ROW = re.compile(rf"([0-9]{{1,18}})\s+({values.STRING}|\{{[^{{}}]*\}})")
_INSTRUCTION_START = re.compile(rf"(?:ROOT\s+)?%?{NAME}\s*=")
_INLINE_COMPUTATION = re.compile(rf"\{{\s*{_INSTRUCTION_START.pattern}")
_OPCODE = re.compile(r"([a-z][a-z0-9\-]*+)\s*(?=\()")
_ELEMENT = re.compile(r"#([0-9]{1,9})")
_ATTRIBUTE = re.compile(rf"({NAME})\s*=")
_NESTED_ATTRIBUTE = re.compile(rf",\s*(?={_ATTRIBUTE.pattern})")
_STABLEHLO = re.compile(r"#loc|module\s+(@|attributes|\{\s*func)|func\.func")
# Nearly every instruction of a dump has this form, on one line, and one match reads it.
_USUAL_INSTRUCTION = re.compile(
    rf"\s*+(?P<root>ROOT\s++)?(?P<name>%?{NAME}) = (?P<shape>{ARRAY_SHAPE}) "
    r"(?P<opcode>[a-z][a-z0-9\-]*+)\((?P<inside>[^()\[\n]*+)\)(?P<tail>[^\n]*+)(?!\s*+,)"
)


def parse(text: str, *, verify: bool = True) -> Module:
    """Reads HLO text. With `verify=False`, wrong shapes and the like are let through."""
    return parse_file_text(text, "", verify=verify)


def parse_file_text(text: str, file: str, *, verify: bool) -> Module:
    if not isinstance(text, str):
        raise HloError(f"parse takes HLO text, not {type(text).__name__}. For a file, use load.")
    text = _TERMINAL_COLOUR.sub("", text.removeprefix("\ufeff"))
    if not text or text.isspace():
        raise HloError(f"{file or 'The text'} is empty.")
    scanner = Scanner(text, file)
    module = _Parser(scanner).module()
    if verify:
        try:
            verifier.verify(module)
        except verifier.IllFormedError as error:
            raise scanner.error(str(error), error.position) from None
    return module


class _Parser:
    def __init__(self, scanner: Scanner) -> None:
        self._scan = scanner
        self._computations: dict[str, Computation] = {}
        self._attributes_by_text: dict[str, Mapping[str, str]] = {"": {}}
        self._names_made: Counter[str] = Counter()
        self._elements_made: dict[tuple[int, str], str] = {}
        self._depth = 0

    def module(self) -> Module:
        scan = self._scan
        if scan.sees(_STABLEHLO):
            raise scan.error("this is StableHLO, not HLO. In JAX, use as_text(dialect='hlo')")
        name, attributes = "", {}
        if scan.match(_HEADER):
            name = scan.name("the module's name")
            attributes = self._attributes({})
        tables = self._tables()
        if scan.sees(_INSTRUCTION_START):
            self._computation_body("main", scan.offset, closer="")
        entry = ""
        while scan.peek() or not self._computations:
            if scan.sees(_HEADER):
                raise scan.error("a second module starts here. Give one module at a time")
            is_entry = scan.match(_ENTRY)
            if is_entry and entry:
                raise scan.error(f"'{entry}' is already the ENTRY", is_entry.start())
            computation = self._computation()
            entry = computation.name if is_entry else entry
        entry = entry or next(reversed(self._computations))
        return Module(name or f"module_{entry}", self._computations, entry, attributes, tables)

    def _tables(self) -> dict[str, dict[int, str]]:
        tables: dict[str, dict[int, str]] = {}
        while title := self._scan.match(_TABLE):
            rows = tables.setdefault(title[1], {})
            while row := self._scan.match(_TABLE_ROW):
                rows[int(row[1])] = on_one_line(row[2])
        return tables

    def _computation(self) -> Computation:
        scan = self._scan
        scan.peek()
        start = scan.offset
        name = scan.name("a computation")
        if name in self._computations:
            raise scan.error(f"there is already a computation named '{name}'", start)
        result = None
        if scan.peek() == "(":
            scan.group()  # The parameters say this again, and XLA too goes by them.
            scan.expect("->")
            result = scan.shape()
        scan.expect("{")
        computation = self._computation_body(name, start, closer="}")
        root = computation.root
        if result and not result.compatible(root.shape):
            raise scan.error(f"'{name}' promises {result}, but its root is {root.shape}", start)
        return computation

    def _computation_body(self, name: str, start: int, *, closer: str) -> Computation:
        scan = self._scan
        scope: dict[str, Instruction] = {}
        root = ""
        while True:
            read = self._usual_instruction(scope)
            if read is None:
                if scan.peek() == closer:
                    break
                read = self._instruction(scope)
            instruction, is_root = read
            if is_root and root:
                raise scan.error(f"'{root}' is already the ROOT", instruction.position)
            root = instruction.name if is_root else root
            self._define(instruction, scope)
        if not scope:
            raise scan.error(f"'{name}' has no instructions", start)
        scan.expect(closer)
        attributes = {} if self._depth else self._attributes({})
        computation = Computation(name, scope, root or next(reversed(scope)), attributes, start)
        self._computations[name] = computation
        return computation

    def _define(self, instruction: Instruction, scope: dict[str, Instruction]) -> None:
        if instruction.name in scope:
            reason = f"there is already an instruction named '{instruction.name}'"
            raise self._scan.error(reason, instruction.position)
        scope[instruction.name] = instruction

    def _usual_instruction(self, scope: dict[str, Instruction]) -> tuple[Instruction, bool] | None:
        """The quick way. Anything unusual or wrong is left to `_instruction`."""
        scan = self._scan
        found = _USUAL_INSTRUCTION.match(scan.text, scan.offset)
        if not found:
            return None
        name, shape_text, opcode, inside, tail = found.group(
            "name", "shape", "opcode", "inside", "tail"
        )
        operands: tuple[str, ...] = ()
        payload = ""
        if opcode == "parameter" and inside.isdecimal() and len(inside) < 10:
            payload = inside
        elif opcode in ("parameter", "constant"):
            return None
        elif inside:
            try:
                operands = tuple([scope[each.strip(" %")].name for each in inside.split(",")])
            except KeyError:
                return None
        shape = scan.array_shape(shape_text, found.start("shape"))
        attributes = self._attributes_by_text.get(tail)
        if attributes is None:
            scan.offset = found.start("tail")
            attributes = self._attributes(scope)
            overrun = scan.text[found.end() : scan.offset]
            ends_with_line = scan.offset >= found.end() and not overrun.strip()
            if ends_with_line and CONTROL_PREDECESSORS not in attributes:
                self._attributes_by_text[tail] = attributes
        else:
            scan.offset = found.end()
        instruction = Instruction(
            name.lstrip("%"), opcode, shape, operands, attributes, payload, found.start("name")
        )
        return instruction, found["root"] is not None

    def _instruction(self, scope: dict[str, Instruction]) -> tuple[Instruction, bool]:
        scan = self._scan
        is_root = scan.match(_ROOT) is not None
        start = scan.offset
        name = scan.name("an instruction or '}'")
        scan.expect("=")
        shape = scan.shape() if scan.sees_shape() else None
        return self._operation(name, shape, start, scope), is_root

    def _operation(
        self, name: str, shape: Shape | None, start: int, scope: dict[str, Instruction]
    ) -> Instruction:
        """Reads from the opcode on. Without a name, it is written in place of an operand."""
        scan = self._scan
        found = scan.match(_OPCODE)
        if not found:
            raise scan.expected(f"{'an' if shape else 'a shape and an'} opcode, as in add(a, b)")
        opcode, payload = found[1], ""
        operands: list[str] = []
        if opcode in ("parameter", "constant"):
            payload = on_one_line(scan.group()[1:-1].strip())
            if opcode == "parameter" and not re.fullmatch(r"[0-9]{1,9}", payload):
                raise scan.error("a parameter needs its number, as in parameter(0)", found.end())
        else:
            scan.expect("(")
            while not scan.take(")"):
                if operands and not scan.take(","):
                    raise scan.expected("',' or ')'")
                operands.append(self._operand(scope))
        attributes = self._attributes(scope, nested=not name)
        name = name or self._unused_name(opcode)
        instruction = Instruction(
            name, opcode, shape or Shape("token"), tuple(operands), attributes, payload, start
        )
        return instruction if shape else self._with_inferred_shape(instruction, scope)

    def _with_inferred_shape(self, bare: Instruction, scope: dict[str, Instruction]) -> Instruction:
        operands = [scope[name].shape for name in bare.operands]
        try:
            shape = infer_shape(bare, operands, self._computations, declared=False)
        except ShapeError as error:
            raise self._scan.error(f"'{bare.name}': {error}", bare.position) from None
        return bare._replace(shape=shape)

    def _operand(self, scope: dict[str, Instruction]) -> str:
        scan = self._scan
        scan.peek()
        start = scan.offset
        shape = scan.shape() if scan.sees_shape() else None
        if scan.sees(_OPCODE):
            self._descend()
            nested = self._operation("", shape, start, scope)
            self._depth -= 1
            self._define(nested, scope)
            return nested.name
        name_start = scan.offset
        name = scan.name("an operand")
        self._check_known(name, scope, "instruction", name_start)
        while index := scan.match(_ELEMENT):
            name = self._element_of(scope[name], index, scope)
        if shape and not shape.compatible(scope[name].shape):
            raise scan.error(f"'{name}' is {scope[name].shape}, not {shape}", start)
        return scope[name].name

    def _element_of(
        self, packed: Instruction, index: re.Match[str], scope: dict[str, Instruction]
    ) -> str:
        """XLA's dumps write a get-tuple-element as `%tuple#0`, wherever it is used."""
        key = packed.position, index[1]
        if key not in self._elements_made:
            name = f"{packed.name}_{index[1]}"
            is_taken = name in self._names_taken or name in scope
            name = self._unused_name(name) if is_taken else name
            element = Instruction(
                name,
                "get-tuple-element",
                packed.shape,
                (packed.name,),
                {"index": index[1]},
                "",
                index.start(),
            )
            self._define(self._with_inferred_shape(element, scope), scope)
            self._elements_made[key] = name
        return self._elements_made[key]

    def _attributes(self, scope: dict[str, Instruction], *, nested: bool = False) -> dict[str, str]:
        scan = self._scan
        attributes: dict[str, str] = {}
        while scan.match(_NESTED_ATTRIBUTE) if nested else scan.take(","):
            found = scan.match(_ATTRIBUTE)
            if not found:
                raise scan.expected("an attribute such as dimensions={0}")
            if found[1] in attributes:
                raise scan.error(f"'{found[1]}' is given twice", found.start())
            attributes[found[1]] = self._attribute_value(found[1], scope)
        return attributes

    def _attribute_value(self, key: str, scope: dict[str, Instruction]) -> str:
        scan = self._scan
        scan.peek()
        start = scan.offset
        if key in CALLEE_ATTRIBUTES and scan.sees(_INLINE_COMPUTATION):
            scan.expect("{")
            self._descend()
            computation = self._computation_body(self._unused_name(key), start, closer="}")
            self._depth -= 1
            return f"%{computation.name}"
        value = scan.value()
        if key == "literal" and re.fullmatch(ARRAY_SHAPE, value) and " " not in value:
            value += " " + scan.value()
        if key in CALLEE_ATTRIBUTES or key == CONTROL_PREDECESSORS:
            names = values.names(value)
            for name in names:
                if key == CONTROL_PREDECESSORS:
                    self._check_known(name, scope, "instruction", start)
                else:
                    self._check_known(name, self._computations, "computation", start)
            if value[0] != "{" and len(names) != 1:
                raise scan.error(f"'{key}' must be a name", start)
            return values.names_text(names) if value[0] == "{" else f"%{names[0]}"
        return value

    def _check_known(self, name: str, known: Mapping[str, object], kind: str, offset: int) -> None:
        if name not in known:
            nearby = list(known)[-2000:]
            reason = f"no {kind} named '{name}' is defined before this.{suggestion(name, nearby)}"
            raise self._scan.error(reason, offset)

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise self._scan.error(f"instructions nest more than {MAX_NESTING} deep")

    def _unused_name(self, stem: str) -> str:
        """A name for something written in place, spelled as XLA would spell it."""
        while True:
            serial = self._names_made[stem]
            self._names_made[stem] += 1
            name = f"{stem}.anon.{serial}" if serial else f"{stem}.anon"
            if name not in self._names_taken:
                return name

    @cached_property
    def _names_taken(self) -> set[str]:
        return set(re.findall(NAME, self._scan.text))
