"""Which unit of an Ascend core runs an operator, and a roofline estimate of its time there."""

from __future__ import annotations

import math
from collections import defaultdict

from passgate.analysis.models._knowledge import knowledge
from passgate.analysis.models.buffers import factors, fit, whole_numbers
from passgate.analysis.models.chips import Chip
from passgate.analysis.models.graph import Node
from passgate.analysis.models.result import AuditFinding, Level, Operator
from passgate.analysis.models.sizes import size, working
from passgate.language import listed, phrase, sentences, t

_Note = tuple[Level, str, str, str]
"""A finding without its node, so that like ones can be told together."""


def place(pairs: list[tuple[Node, Operator]], chip: Chip) -> list[AuditFinding]:
    """Fill in each operator's unit, needs and time, and say what stands out."""
    findings: list[AuditFinding] = []
    notes: defaultdict[_Note, list[str]] = defaultdict(list)
    for node, operator in pairs:
        operator.row_bytes = _row_bytes(node)
        operator.unit, note = _unit(node, operator, chip)
        if note:
            notes[note].append(node.name)
        findings += fit(node, operator, chip)
        _estimate(node, operator, chip)
    findings += [AuditFinding.of(level, label, nodes, *texts) for (level, label, *texts), nodes in notes.items()]
    return findings + _tiled([operator for _, operator in pairs])


def _unit(node: Node, operator: Operator, chip: Chip) -> tuple[str | None, _Note | None]:
    known = knowledge()
    if node.graphs or node.op in known.views:
        return None, None
    if why := _why_ai_cpu(node):
        message = t("{} is likely to run on the AI CPU, which is slow and has no time estimate.", why[0])
        return "AI CPU", ("warning", phrase("AI CPU"), message, why[1])
    if node.op in known.irregular:
        return _irregular(node.op, operator.row_bytes, chip)
    if node.op in known.cube or operator.macs:
        return "Cube", _type_note(node, chip)
    return "Vector", None


def _why_ai_cpu(node: Node) -> tuple[str, str] | None:
    """The operator with its circumstance, and the remedy."""
    rules, op, dtype = knowledge().ai_cpu, node.op, next((value.dtype for value in node.inputs if value), None)
    if op in rules["always"]:
        return t("{} of any type", op), t("Move it out of the model, and run it on the host.")
    if op in rules["with_int64_output"]:
        return t("{} with int64 output", op), t("Move it out of the model, or use a mask or TopK of fixed size.")
    if dtype and dtype not in (types := rules["unless_input"].get(op, [dtype])):
        return t("{} of type {}", op, dtype), t("Cast its input to one of {}.", listed(types))
    if op in (pools := rules["pools"])["operators"]:
        kernel, strides = whole_numbers(node, "kernel_shape") or [1], whole_numbers(node, "strides") or [1]
        if max(strides) > pools["stride"] or max(kernel) > pools["side"] or math.prod(kernel) > pools["area"]:
            way = t("Pool in steps within kernel area {area}, side {side} and stride {stride}, or globally.", **pools)
            return t("{} with kernel {} and strides {}", op, kernel, strides), way
    return None


def _row_bytes(node: Node) -> int | None:
    """What one index of a Gather fetches."""
    table, axis = node.operand(0), node.attributes.get("axis", 0)
    if node.op != "Gather" or not table or not table.sizes or not isinstance(axis, int):
        return None
    return math.prod(table.sizes[axis % len(table.sizes) + 1 :]) * table.bits // 8


def _irregular(op: str, row: int | None, chip: Chip) -> tuple[str, _Note | None]:
    surely, at_most = knowledge().simt_row_bytes
    if row and row > at_most:
        return "Vector", None  # long rows are plain copies on every chip
    what = t("{} fetches scattered rows of {}.", op, size(row)) if row else t("{} has irregular memory access.", op)
    doubt = t("At this row size, its tiler may choose a Vector kernel instead.") if row and row > surely else ""
    remedy = t("Nothing must change. If a profile shows it to be slow, move fewer and longer rows.")
    if chip.simt:
        how = t("{} shares the indices among threads, each with its own addresses.", chip.name)
        return "SIMT", ("info", phrase("SIMT Mode"), sentences([what, how, doubt]), remedy)
    how = phrase("{} has no SIMT, so its Vector unit copies them in pieces through UB; the 950 would use SIMT Mode.")
    return "Vector", ("info", phrase("Irregular Access"), sentences([what, t(how, chip.name), doubt]), remedy)


def _cube_type(node: Node) -> str:
    """The type of the weights, or else of the second factor. The kinds of float8 are one to the Cube."""
    dtype = next((value.dtype for value in reversed(factors(node)) if value.dtype), "float16")
    return "float8" if dtype.startswith("float8") else dtype


def _type_note(node: Node, chip: Chip) -> _Note | None:
    dtype, label = _cube_type(node), phrase("Weight Type")
    if dtype == "float32":
        speed = phrase("the Cube of {} multiplies float32 at about a quarter of fp16's rate.")
        why = t(speed, chip.name) if dtype in chip.cube_types else t("the Cube of {} has no float32.", chip.name)
        message = sentences([why, t("ATC casts to fp16 by default.")])
        return "info", label, message, t("Check the accuracy in fp16, or set ATC's --precision_mode.")
    if dtype not in chip.cube_types:
        message = t("the Cube of {} is not known to multiply {}.", chip.name, dtype)
        return "warning", label, message, t("Convert the operands to one of {}.", listed(chip.cube_types))
    return None


def _work(node: Node, operator: Operator, chip: Chip) -> tuple[int | None, str, int, int]:
    """The amount of work, its name, the cores that share it, and what each does in a cycle."""
    known = knowledge()
    if operator.unit == "Cube":
        dtype = _cube_type(node)
        return operator.macs, "MACs", chip.cube_cores, known.cube_macs[dtype if dtype in chip.cube_types else "float16"]
    values = node.outputs if node.op in known.irregular or node.op in known.copies else (*node.inputs, *node.outputs)
    most = max((value.nbytes or 0 for value in values if value), default=0)
    return most * operator.runs, "B", chip.vector_cores, known.vector_bytes


def _estimate(node: Node, operator: Operator, chip: Chip) -> None:
    known = knowledge()
    if operator.unit in (None, "AI CPU") or operator.dram_bytes is None:
        return
    work, name, cores, rate = _work(node, operator, chip)
    if work is None:
        return
    compute = work / (cores * rate * chip.mhz * known.compute_share)
    rates = f"{cores} x {rate} x {chip.mhz} MHz x {known.compute_share}"
    operator.arithmetic.append(working(phrase("compute: {:,} {} / ({}) = {:.3g} us"), work, name, rates, compute))
    memory, line = 0.0, phrase("estimate: compute (the bandwidth is unknown) + {} us to start = {:.4g} us")
    if chip.bandwidth:
        memory = 1e6 * (moved := operator.dram_bytes) / (chip.bandwidth * known.bandwidth_share)
        speed = f"{chip.bandwidth / 1e9:g} GB/s x {known.bandwidth_share}"
        operator.arithmetic.append(working(phrase("memory: {:,} B / ({}) = {:.3g} us"), moved, speed, memory))
        operator.bound = "memory" if memory > compute else "compute"
        line = phrase("estimate: the longer + {} us to start = {:.4g} us")
    fixed = operator.runs * (known.cube_microseconds if operator.unit == "Cube" else known.other_microseconds)
    operator.estimated_microseconds = total = max(compute, memory) + fixed
    operator.arithmetic.append(working(line, fixed, total))


def _tiled(operators: list[Operator]) -> list[AuditFinding]:
    fitting = (each for each in operators if all(need.least <= need.available for need in each.needs))
    over = [(need, each.node) for each in fitting for need in each.needs[:1] if need.whole > need.available]
    if not over:
        return []
    over.sort(key=lambda pair: -pair[0].whole)
    need = over[0][0]
    why = phrase("operands of up to {} pass through {} of {}, so they are tiled. That costs traffic, but is no fault.")
    message = t(why, size(need.whole), size(need.available), need.buffer)
    return [AuditFinding.of("info", phrase("Tiled"), [node for _, node in over], message, t("Nothing must change."))]
