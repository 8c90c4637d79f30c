"""The lines of HLO that a step changed."""

from hloexplorer.ir.module import Instruction
from hloexplorer.ir.order import post_order
from hloexplorer.ir.printer import instruction_text
from hloexplorer.rewrite.changes import Put, PutComputation, PutModule, Reroot, Rewire
from hloexplorer.rewrite.graph import Graph, by_position
from hloexplorer.rewrite.trace import Step

_MOST_LINES = 80
_LONGEST_LINE = 400


def touched_lines(graph: Graph, step: Step) -> list[str]:
    """What the graph has of the instructions that the step touches, on either side of the step."""
    names: set[str] = set()
    lines: list[str] = []
    bodies: list[str] = []
    for change in step.changes:
        match change:
            case Put(step.computation, old, new):
                names.update(each.name for each in (old, new) if each)
            case Rewire(step.computation, user):
                names.add(user)
            case Reroot(step.computation, old_root, new_root):
                names.update((old_root, new_root))
            case PutModule():
                everywhere = (each.in_text_order() for each in graph.callees_first())
                lines += (_line(n.instruction, n.is_root) for nodes in everywhere for n in nodes)
            case PutComputation(old_body, new_body):
                body = old_body or new_body
                if body and body.name in graph.computations:
                    inner = (_line(i, i is body.root) for i in body.instructions.values())
                    bodies += [f"%{body.name} {{", *(f"  {line}" for line in inner), "}"]
    if computation := graph.computations.get(step.computation):
        present = {computation.nodes[name] for name in names if name in computation.nodes}
        ordered = post_order(
            sorted(present, key=by_position), lambda n: filter(present.__contains__, n.operands)
        )
        lines += (_line(node.instruction, node.is_root) for node in ordered)
    return lines + bodies


def diff_lines(before: list[str], after: list[str]) -> list[tuple[str, str]]:
    """Pairs of a sign and a line."""
    rows = []
    for sign, lines, others in (("−", before, set(after)), ("+", after, set(before))):
        changed = [line for line in lines if line not in others]
        rows += [(sign, line) for line in changed[:_MOST_LINES]]
        if len(changed) > _MOST_LINES:
            rows.append((sign, f"… and {len(changed) - _MOST_LINES:,} more lines"))
    return rows


def _line(instruction: Instruction, is_root: bool) -> str:
    # Metadata is long and seldom the point. A click on the node shows it.
    text = instruction_text(instruction.with_attributes({"metadata": None}), is_root=is_root)
    return text if len(text) <= _LONGEST_LINE else text[:_LONGEST_LINE] + " …"
