"""Traffic that could be avoided: chains that could be one kernel, and operators that only copy."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from passgate.analysis.models._knowledge import knowledge
from passgate.analysis.models.graph import Graph, Model, Node
from passgate.analysis.models.result import AuditFinding, Fusion, Operator
from passgate.analysis.models.sizes import size
from passgate.language import listed, phrase, t

_MOST_PATTERNS = 3
_LONGEST_PATTERN = 8


def fusions(model: Model) -> list[Fusion]:
    """By pattern, the largest saving first. A tensor that stays on the chip saves a write and a read."""
    nodes = list(model.graph.walk(live=True))
    graphs = [model.graph, *(graph for node in nodes for graph in node.live_graphs)]
    readers = Counter(value for node in nodes for value in {id(value) for value in node.inputs})
    readers.update(id(value) for graph in graphs for value in graph.outputs)
    groups: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
    for graph in graphs:
        for chain in _chains(graph, readers):
            saved = 2 * sum(value.nbytes or 0 for node in chain[:-1] for value in node.outputs[:1] if value)
            names = [node.op for node in chain[:_LONGEST_PATTERN]] + ["..."] * (len(chain) > _LONGEST_PATTERN)
            groups[" > ".join(names)].append((chain[0].name, saved))
    found = [Fusion(key, [node for node, _ in rows], sum(saved for _, saved in rows)) for key, rows in groups.items()]
    return sorted((fusion for fusion in found if fusion.saved_bytes), key=lambda fusion: -fusion.saved_bytes)


def _chains(graph: Graph, readers: Counter[int]) -> list[list[Node]]:
    """A matrix or elementwise operator, then elementwise ones, each the only reader of the one before."""
    known = knowledge()
    chains: list[list[Node]] = []
    ends: dict[int, list[Node]] = {}
    for node in graph.nodes:
        follows = node.op in known.elementwise
        if node.constant or not (follows or node.op in known.cube):
            continue
        chain = next((ends.pop(id(value)) for value in node.inputs if follows and id(value) in ends), [])
        if not chain:
            chains.append(chain)
        chain.append(node)
        if (output := node.outputs[0]) and readers[id(output)] == 1:
            ends[id(output)] = chain
    return [chain for chain in chains if len(chain) > 1]


def traffic_findings(found: list[Fusion], operators: list[Operator]) -> Iterator[AuditFinding]:
    for fusion in found[:_MOST_PATTERNS]:
        message = t("fusing {} would save {} of traffic.", fusion.pattern, size(fusion.saved_bytes))
        remedy = t("The compiler may do so itself. If a profile shows separate kernels, fold or fuse them on export.")
        yield AuditFinding.of("info", phrase("Fusion Chance"), fusion.nodes, message, remedy)
    if copies := [operator for operator in operators if operator.op in knowledge().copies and operator.dram_bytes]:
        copies.sort(key=lambda operator: -(operator.dram_bytes or 0))
        kinds = listed(sorted({operator.op for operator in copies}))
        total = size(sum(operator.dram_bytes or 0 for operator in copies))
        message = t("operators that only move data ({}) break fusion, and cost {} of traffic.", kinds, total)
        remedy = t("Keep one layout from operator to operator, or fold the move into the weights.")
        yield AuditFinding.of("info", phrase("Extra Copy"), [operator.node for operator in copies], message, remedy)
