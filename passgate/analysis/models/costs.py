"""What one run of a model costs: multiply-accumulates, weights and activation memory."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field, replace

from passgate.analysis.models._weights import weights
from passgate.analysis.models.graph import Graph, Model, Node, Value
from passgate.analysis.models.liveness import liveness
from passgate.analysis.models.macs import count, multiplies
from passgate.analysis.models.result import Totals
from passgate.language import t

# Exporters write a `while` loop as a Loop whose limit is the largest integer.
_NO_LIMIT = 2**31 - 1


@dataclass(frozen=True)
class NodeCost:
    """Over all trips of the loops around the node. If, Loop and Scan leave their MACs to the nodes inside them."""

    node: Node
    macs: int | None
    arithmetic: str
    read_bytes: int
    """Tensors of unknown size add nothing, here and to `written_bytes`."""
    written_bytes: int


@dataclass(frozen=True)
class Costs(Totals):
    nodes: list[NodeCost]
    uncounted: list[str]
    """The nodes whose MACs or trip count are unknown. Their `arithmetic` says why."""


@dataclass
class _Work:
    least: int = 0
    by_op: Counter[str] = field(default_factory=Counter)
    bias_adds: int = 0
    known: bool = True
    nodes: list[NodeCost] = field(default_factory=list)

    def add(self, other: _Work) -> None:
        self.least += other.least
        self.by_op += other.by_op
        self.bias_adds += other.bias_adds
        self.known &= other.known
        self.nodes += other.nodes


def costs(model: Model) -> Costs:
    graph = model.graph
    work, (types, weight_bytes), (live, complete) = _graph_work(graph), weights(graph), liveness(graph)
    peak = max(live, default=0)
    return Costs(
        macs=work.by_op.total() if work.known else None,
        macs_least=work.least,
        macs_by_op=dict(work.by_op.most_common()),
        bias_adds=work.bias_adds,
        parameters=sum(types.values()),
        weight_bytes=weight_bytes,
        weight_types=types,
        peak_activation_bytes=peak if complete else None,
        peak_node=graph.nodes[live.index(peak)].name if complete and graph.nodes else None,
        live_bytes=live,
        nodes=work.nodes,
        uncounted=[cost.node.name for cost in work.nodes if cost.macs is None],
    )


def _graph_work(*graphs: Graph) -> _Work:
    work = _Work()
    for node in (node for graph in graphs for node in graph.nodes if not node.constant):
        work.add(_node_work(node))
    return work


def _node_work(node: Node) -> _Work:
    if node.graphs and not multiplies(node):
        return _branch_work(node) if node.op == "If" else _loop_work(node)
    own = count(node)
    macs = own.macs or 0
    cost = _cost(node, own.macs, own.arithmetic)
    return _Work(macs, Counter({node.op: macs}), own.bias_adds, own.macs is not None, [cost])


def _cost(node: Node, macs: int | None, arithmetic: str) -> NodeCost:
    read = [value.nbytes or 0 for value in node.inputs if value]
    written = sum(value.nbytes or 0 for value in node.outputs if value)
    if read and node.op in ("Gather", "GatherElements", "GatherND", "Slice"):
        read[0] = written  # Only what is picked is read, not the whole table.
    elif node.op == "NonZero" and not written and (searched := node.operand(0)) and searched.sizes:
        written = math.prod(searched.sizes) * len(searched.sizes) * 8  # An int64 for each axis of each element.
        arithmetic = t("its output's size depends on the data, and is at most {:,} bytes", written)
    return NodeCost(node, macs, arithmetic, sum(read), written)


def _branch_work(node: Node) -> _Work:
    branches = [_graph_work(graph) for graph in node.live_graphs] or [_Work()]
    note = t("its {} never runs", node.dead_branch) if node.dead_branch else t("one of its branches runs")
    return replace(
        max(branches, key=lambda branch: branch.by_op.total()),
        least=min(branch.least for branch in branches),
        known=all(branch.known for branch in branches),
        nodes=[_cost(node, 0, note), *(cost for branch in branches for cost in branch.nodes)],
    )


def _loop_work(node: Node) -> _Work:
    body = _graph_work(*node.graphs.values())
    fewest, most = _trips(node)
    if most is None:
        # Any number of trips through a body without products still makes none.
        known = body.known and not body.by_op and node.op in ("Loop", "Scan", "SequenceMap")
        own = _cost(node, None, t("its trip count is unknown; the nodes inside are given for one trip"))
        return _Work(body.least * fewest, known=known, nodes=[own, *body.nodes])
    trips = t("{:,} trips", most) if fewest == most else t("up to {:,} trips", most)
    return _Work(
        least=body.least * fewest,
        by_op=Counter({op: macs * most for op, macs in body.by_op.items()}),
        bias_adds=body.bias_adds * most,
        known=body.known,
        nodes=[_cost(node, 0, trips), *(_repeated(cost, most, trips) for cost in body.nodes)],
    )


def _repeated(cost: NodeCost, times: int, trips: str) -> NodeCost:
    macs = None if cost.macs is None else cost.macs * times
    arithmetic = f"({cost.arithmetic}) x {trips} = {macs:,}" if cost.macs else cost.arithmetic
    return NodeCost(cost.node, macs, arithmetic, cost.read_bytes * times, cost.written_bytes * times)


def _trips(node: Node) -> tuple[int, int | None]:
    """The fewest and the most."""
    if node.op == "Loop" and "body" in node.graphs:
        return _loop_trips(node)
    length = _scan_length(node) if node.op == "Scan" and "body" in node.graphs else None
    return length or 0, length


def _loop_trips(node: Node) -> tuple[int, int | None]:
    limit, condition = _scalar(node.operand(0)), node.operand(1)
    starts = 1 if condition is None else _scalar(condition)
    if starts == 0 or (limit is not None and limit <= 0):
        return 0, 0
    if limit is None:
        return 0, None
    if starts and _never_breaks(node.graphs["body"]):
        return limit, limit
    return 1 if starts else 0, limit if limit < _NO_LIMIT else None


def _never_breaks(body: Graph) -> bool:
    """Whether the body hands on the condition that it was given, or one that is always true."""
    if len(body.inputs) < 2 or not body.outputs:
        return False
    condition: Value | None = body.outputs[0]
    for node in reversed(body.nodes):
        if node.op in ("Identity", "Cast") and node.outputs[0] is condition:
            condition = node.operand(0)
    return condition is body.inputs[1] or bool(_scalar(condition))


def _scan_length(node: Node) -> int | None:
    scanned = node.inputs[-1] if node.inputs else None
    if scanned is None or scanned.shape is None:
        return None
    # Opset 8 has the sequences' lengths as an extra input, and a batch axis before the scanned one.
    batched = len(node.inputs) > len(node.graphs["body"].inputs)
    axes = [0, 1] if batched else (node.attributes.get("scan_input_axes") or [0])[-1:]
    sizes = [scanned.shape[axis] for axis in axes if -len(scanned.shape) <= axis < len(scanned.shape)]
    known = [size for size in sizes if isinstance(size, int)]
    return math.prod(known) if len(known) == len(axes) else None


def _scalar(value: Value | None) -> int | None:
    if value is None or value.known is None or value.known.size != 1 or value.known.dtype.kind not in "biu":
        return None
    return int(value.known.item())
