"""The order in which a sweep visits instructions, while the graph changes underneath."""

from collections.abc import Iterator

from hloexplorer.rewrite.graph import LiveComputation, Node, by_position


def visit_order(computation: LiveComputation) -> Iterator[Node]:
    """Operands before users, and dead code first.

    As in XLA, an instruction's operands are read when the walk first reaches it. So a new
    instruction is visited in the same sweep only if it feeds one that is still to be reached.
    """
    ends = [node for node in computation.nodes.values() if not node.users and not node.is_root]
    stack: list[Node | None] = [computation.root, *sorted(ends, key=by_position, reverse=True)]
    waiting: list[Node] = []
    this_walk = object()
    while stack:
        node = stack.pop()
        if node is None:  # All that the last one waited for has been visited.
            yield waiting.pop()
        elif node.reached_by is not this_walk:
            node.reached_by = this_walk
            waiting.append(node)
            stack.append(None)
            if node.control_predecessors:
                stack += node.control_predecessors[::-1]
            stack += node.operands[::-1]
