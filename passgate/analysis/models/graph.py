"""An ONNX model as the audit sees it: nodes in file order, and what is known of each tensor."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Dimension = int | str | None
"""A size, the name of a symbolic one, or unknown."""
ORIGINAL = "passgate-original-"
"""With a number, the doc_string by which the copies of a stored tensor are known after inlining."""
RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}


@dataclass(frozen=True)
class Value:
    name: str
    dtype: str | None
    """numpy's name for it, such as float16; None if it is unknown or no tensor."""
    bits: int
    shape: tuple[Dimension, ...] | None
    constant: bool = False
    """It is stored in the model, or computed from stored tensors and shapes alone."""
    known: NDArray[Any] | None = None
    """The content of a small constant."""
    chunks: Callable[[], Iterator[NDArray[Any]]] | None = None
    """Reads a stored tensor's content a piece at a time. None if it is not stored, or its file is missing."""
    original: str = ""
    """Shared by the copies of one stored tensor, which inlining makes for each call of a function."""

    @property
    def identity(self) -> str | int:
        """Not the name, because sibling subgraphs may use one name for different tensors."""
        return self.original or id(self)

    @property
    def sizes(self) -> tuple[int, ...] | None:
        """The shape, if all of it is known."""
        sizes = tuple(size for size in self.shape or () if isinstance(size, int))
        return sizes if self.shape is not None and len(sizes) == len(self.shape) else None

    @property
    def elements(self) -> int | None:
        return None if self.sizes is None else math.prod(self.sizes)

    @property
    def nbytes(self) -> int | None:
        return None if self.elements is None or not self.dtype else (self.elements * self.bits + 7) // 8


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    """Never empty: a nameless node is called after its type and position, as in Mul_0."""
    op: str
    domain: str
    """Empty for the standard operators."""
    inputs: tuple[Value | None, ...]
    """None for an optional one that is left out; likewise `outputs`."""
    outputs: tuple[Value | None, ...]
    attributes: dict[str, Any]
    """As Python values, with strings decoded. Graphs are in `graphs`."""
    graphs: dict[str, Graph] = field(default_factory=dict)
    nameless: bool = False

    def operand(self, index: int) -> Value | None:
        return self.inputs[index] if index < len(self.inputs) else None

    @property
    def constant(self) -> bool:
        """Whether it is worked out before the model runs."""
        return all(value.constant for value in self.outputs if value)

    @property
    def dead_branch(self) -> str | None:
        """The branch of an If that its constant condition rules out."""
        condition = self.operand(0) if self.op == "If" and not self.domain else None
        if condition is None or condition.known is None or condition.known.size != 1:
            return None
        return "else_branch" if condition.known.item() else "then_branch"

    @property
    def live_graphs(self) -> list[Graph]:
        """The subgraphs that may run."""
        return [graph for name, graph in self.graphs.items() if name != self.dead_branch]


@dataclass(frozen=True, eq=False)
class Graph:
    """A tensor is one Value object, in subgraphs that capture it too."""

    nodes: list[Node]
    inputs: list[Value]
    """The real ones, without weights that are listed among them."""
    outputs: list[Value]
    initializers: list[Value]

    def walk(self, *, live: bool = False) -> Iterator[Node]:
        """With `live`, branches that never run are left out."""
        for node in self.nodes:
            yield node
            for graph in node.live_graphs if live else node.graphs.values():
                yield from graph.walk(live=live)


@dataclass(frozen=True)
class Model:
    path: Path | None
    graph: Graph
    """With the model's own functions inlined."""
    opsets: dict[str, int]
    unbound: list[str] = field(default_factory=list)
    """The inputs' dimensions that must be bound, by their names, or as `x[0]` where they have none."""
    missing_files: list[str] = field(default_factory=list)
    problems: list[tuple[str, str]] = field(default_factory=list)
    """(node, what is wrong with it): shapes that do not fit, an input that nothing makes, and the like."""
    sampled_sizes: list[str] = field(default_factory=list)
    """The inputs' dimensions that nothing but the sample inputs has bound."""
    sampled_nodes: list[str] = field(default_factory=list)
    """The nodes whose shapes were taken from a run on the sample inputs."""
    unsampled: str = ""
    """Why that run could not be made."""
