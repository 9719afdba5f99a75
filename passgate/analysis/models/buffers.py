"""What an operator needs of a core's buffers. Compilers tile, so only a smallest tile that does not fit is a fault."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from passgate.analysis.models._knowledge import knowledge
from passgate.analysis.models.chips import Chip
from passgate.analysis.models.graph import Node, Value
from passgate.analysis.models.result import OVER_LIMIT, AuditFinding, Need, Operator
from passgate.analysis.models.sizes import size, working
from passgate.language import phrase, sentences, t

_BLOCK = 32  # bytes of one position's channels
_SIDE = 16  # of the Cube's square
_FRACTAL = _SIDE * _BLOCK
_ACCUMULATOR = 4  # bytes of a sum in L0C
_CONVOLUTIONS = ("Conv", "ConvInteger", "FusedConv", "QLinearConv")


class _Tiles(NamedTuple):
    """The two least pieces of its input that a convolution's tiler can load."""

    band: int
    window: int
    volume: bool
    band_only: bool
    arithmetic: list[str]

    @property
    def least(self) -> int:
        return self.band if self.band_only else min(self.band, self.window)


def factors(node: Node) -> list[Value]:
    """The two operands that a matrix operator multiplies."""
    chosen = node.inputs[0:4:3] if node.op.startswith("QLinear") else node.inputs[:2]
    return [value for value in chosen if value]


def _tiles(node: Node) -> _Tiles | None:
    shapes = [value.sizes for value in (*factors(node), *node.outputs[:1]) if value and value.sizes]
    if node.op not in _CONVOLUTIONS or len(shapes) != 3 or min(map(len, shapes)) < 3 or not shapes[2][-1]:
        return None
    data, weight, result = shapes
    # A convolution along one axis is one of height 1.
    (height, width), kernel = (1, *data[2:])[-2:], (1, *weight[2:])[-2:]
    (down, across), dilations = ((1, 1, *whole_numbers(node, name))[-2:] for name in ("strides", "dilations"))
    tall, wide = ((side - 1) * dilation + 1 for side, dilation in zip(kernel, dilations, strict=True))
    band_rows = min(height, (_SIDE // result[-1] + 1) * down + tall)
    rows, columns = min(height, tall), min(width, (_SIDE - 1) * across + wide)
    band, window = band_rows * width * _BLOCK, rows * columns * _BLOCK
    arithmetic = [
        working(phrase("row band: {} rows x {} columns x {} B = {:,} B"), band_rows, width, _BLOCK, band),
        working(phrase("window: {} rows x {} columns x {} B = {:,} B"), rows, columns, _BLOCK, window),
    ]
    volume = len(data) == 5
    band_only = volume and (node.attributes.get("group", 1) != 1 or set(weight[2:]) == {1})
    return _Tiles(band, window, volume, band_only, arithmetic)


def whole_numbers(node: Node, name: str) -> list[int]:
    """A list attribute; empty if it is absent or of another type, which the structure check reports."""
    value = node.attributes.get(name)
    return [item for item in value if isinstance(item, int)] if isinstance(value, list | tuple) else []


def fit(node: Node, operator: Operator, chip: Chip) -> list[AuditFinding]:
    """Fill in the operator's needs, and say what does not fit."""
    if operator.dram_bytes is None or operator.unit not in ("Cube", "Vector", "SIMT"):
        return []
    tiles = _tiles(node)
    if tiles:
        operator.row_band_bytes, operator.window_bytes = tiles.band, tiles.window
        operator.arithmetic += tiles.arithmetic
    if operator.unit == "Cube":
        operator.needs = _cube_needs(node, chip, tiles)
    else:
        least = knowledge().vector_bytes * sum(1 for value in (*node.inputs, *node.outputs) if value)
        # An operator with many operands can take them in turn.
        least = min(least, 3 * knowledge().vector_bytes, whole := operator.dram_bytes // operator.runs)
        operator.needs = [Need("UB", least, whole, chip.ub)]
    line = phrase("{}: needs {} for the smallest tile and {} untiled, of {}")
    operator.arithmetic += [
        working(line, n.buffer, *map(size, (n.least, n.whole, n.available))) for n in operator.needs
    ]
    return list(_overflows(operator, chip, tiles))


def _cube_needs(node: Node, chip: Chip, tiles: _Tiles | None) -> list[Need]:
    left, right = [*(value.nbytes or 0 for value in factors(node)), 0, 0][:2]
    sums = _ACCUMULATOR * max((value.elements or 0 for value in node.outputs if value), default=0)
    rows = [
        ("L1", tiles.least if tiles else 2 * _FRACTAL, left + right, chip.l1),
        ("L0A", _FRACTAL, left, chip.l0a),
        ("L0B", _FRACTAL, right, chip.l0b),
        ("L0C", _SIDE * _SIDE * _ACCUMULATOR, sums, chip.l0c),
    ]
    # Operands are padded to whole blocks, so even a tiny one takes a tile.
    return [Need(name, least, max(least, whole), available) for name, least, whole, available in rows]


def _overflows(operator: Operator, chip: Chip, tiles: _Tiles | None) -> Iterator[AuditFinding]:
    smaller = phrase("Lower the kernel's size or dilation, or cut the input into narrower strips.")
    flat = tiles is not None and not tiles.volume
    if tiles and flat and tiles.band > chip.l1:
        why = t("a band of whole input rows needs {} of L1, and {} has {}.", size(tiles.band), chip.name, size(chip.l1))
        message = sentences([why, t("Older kernels refuse that; newer ones take a slower path for static shapes.")])
        remedy = sentences([t("Keep the shapes static."), t(smaller)])
        yield AuditFinding("warning", OVER_LIMIT, operator.node, message, remedy)
    for need in operator.needs:
        if need.least > need.available and not (flat and need.buffer == "L1"):
            why = t("the smallest tile of this {} needs {} of {}", operator.op, size(need.least), need.buffer)
            message = t("{}, and {} has {}, so no tiling fits.", why, chip.name, size(need.available))
            remedy = t(smaller) if tiles and need.buffer == "L1" else t("Check this buffer's size in the chips file.")
            yield AuditFinding("fail", OVER_LIMIT, operator.node, message, remedy)
