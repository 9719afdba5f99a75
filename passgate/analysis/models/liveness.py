"""Activation memory over a run: nodes in file order, each tensor freed after its last reader, nothing reused."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from passgate.analysis.models.graph import Graph, Node, Value


def liveness(graph: Graph) -> tuple[list[int], bool]:
    """The bytes while each node runs, and whether every tensor's size is known. Those of unknown size add nothing."""
    last_reader = {value.name: index for index, node in enumerate(graph.nodes) for value in _reads(node)}
    last_reader |= {value.name: len(graph.nodes) for value in graph.outputs}
    freed: defaultdict[int, int] = defaultdict(int)
    complete = True

    def allocate(values: list[Value], index: int) -> int:
        nonlocal complete
        complete &= all(value.nbytes is not None or value.name not in last_reader for value in values)
        for value in values:
            freed[max(index, last_reader.get(value.name, index))] += value.nbytes or 0
        return sum(value.nbytes or 0 for value in values)

    live = allocate([value for value in graph.inputs if not value.constant], 0)
    live_bytes = []
    for index, node in enumerate(graph.nodes):
        made = allocate([value for value in node.outputs if value and not value.constant], index)
        bodies = [] if node.constant else [liveness(body) for body in node.live_graphs]
        complete &= all(known for _, known in bodies)
        inside = max((size for sizes, _ in bodies for size in sizes), default=0)
        # A branch's results are the If's outputs, whereas a loop gathers its outputs while its body runs.
        live_bytes.append(live + (max(made, inside) if node.op == "If" else made + inside))
        live += made - freed.pop(index, 0)
    return live_bytes, complete


def _reads(node: Node) -> Iterator[Value]:
    """Its inputs, and whatever its subgraphs read, which includes what they capture."""
    yield from filter(None, node.inputs)
    for body in node.live_graphs:
        yield from body.outputs
        for inner in body.nodes:
            yield from _reads(inner)
