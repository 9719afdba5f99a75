"""YAML that remembers its lines, so that a message can point at the mistake."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn

import yaml

from passgate._util.bounded import read_start
from passgate.errors import InputError, near_miss

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 100_000
MAX_VALUE_BYTES = 128 << 10
"""Linux passes no longer argument or variable to a program."""
MAX_EXPANDED_BYTES = 16 << 20

_SUSPECTS = {
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "Replace the no-break space on that line, or the one before, with a plain one.",
    "：": "Replace the full-width colon on that line, or the one before, with ': '.",
    "```": "Remove the Markdown fence.",
}


class Scalar(str):
    """A value as it was typed. What it means is for its reader to say: `no` and `1.10` may well be text."""

    file: Path
    line: int
    is_null: bool


class Sequence(list["Node"]):
    file: Path
    line: int


class Mapping(dict[str, "Node"]):
    """Its keys are Scalars, with lines of their own."""

    file: Path
    line: int


Node = Scalar | Sequence | Mapping


def fail(node: Any, message: str) -> NoReturn:
    where = f"{node.file}:{node.line}: " if isinstance(node, Node) else ""
    raise InputError(where + message)


def is_null(node: object) -> bool:
    return node is None or (isinstance(node, Scalar) and node.is_null)


def mapping(node: Node, what: str, keys: Collection[str] | None = None) -> Mapping:
    """The node as a mapping that has no key but `keys`."""
    if not isinstance(node, Mapping):
        hint = next((hint for char, hint in _SUSPECTS.items() if isinstance(node, Scalar) and char in node), "")
        fail(node, f"{what} must be a mapping of 'key: value' lines. {hint}".rstrip())
    for key in node:
        if keys is not None and key not in keys:
            hint = near_miss(key, keys) or f" Its keys are: {', '.join(keys)}."
            fail(key, f"'{key}' is not a key of {what}.{hint}")
    return node


def text(node: Node, what: str) -> str:
    if not isinstance(node, Scalar) or node.is_null or not node.strip():
        hint = " Put quotes round a value that holds ': ' or begins with '{{'." if isinstance(node, Mapping) else ""
        fail(node, f"{what} must be text.{hint}")
    return str(node)


def items(node: Node | None) -> list[Node]:
    """A list; one item may stand without brackets."""
    if node is None or is_null(node):
        return []
    return node if isinstance(node, Sequence) else [node]


def load(path: Path) -> Mapping:
    """The file's one document, which must be a mapping or empty."""
    data = read_start(path, MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB. Move long commands into scripts.")
    return _parse(path, data)


@lru_cache(maxsize=32)  # every run of a listing reads the same settings
def _parse(path: Path, data: bytes) -> Mapping:
    try:
        _check_shape(path, data)
        root = yaml.compose(data, Loader=yaml.CSafeLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else 1
        nearby = b"".join(data.splitlines()[max(0, line - 2) : line]).decode(errors="replace")
        hint = next(
            (hint for char, hint in _SUSPECTS.items() if char in nearby), "Check the indentation and quotes there."
        )
        raise InputError(f"{path}:{line}: not valid YAML: {error.problem}. {hint}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from error
    if root is None or root.tag.endswith(":null"):
        empty = Mapping()
        empty.file, empty.line = path, 1
        return empty
    return mapping(_Converter(path).convert(root, 0), "the file")


def _check_shape(path: Path, data: bytes) -> None:
    """Before composing, which libyaml does by recursion: it would overflow the C stack."""
    depth = values = 0
    for event in yaml.parse(data, Loader=yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        values += isinstance(event, yaml.NodeEvent)
        if depth > MAX_DEPTH:
            raise InputError(f"{path}: nested deeper than the limit of {MAX_DEPTH} levels. Flatten it.")
        if values > MAX_VALUES:
            raise InputError(f"{path}: more than the limit of {MAX_VALUES:,} values. Keep data in other files.")
        if isinstance(event, yaml.ScalarEvent) and len(event.value.encode()) > MAX_VALUE_BYTES:
            raise InputError(
                f"{path}:{event.start_mark.line + 1 if event.start_mark else 1}: a value is longer than the limit of "
                f"{MAX_VALUE_BYTES >> 10} KiB. Move it into a file."
            )


class _Converter:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._values = self._text = 0

    def convert(self, node: yaml.Node, depth: int) -> Node:
        self._values += 1
        self._text += len(node.value)
        if self._values > MAX_VALUES or depth > MAX_DEPTH:
            raise InputError(
                f"{self._path}: its aliases expand past the limits of {MAX_VALUES:,} values and {MAX_DEPTH} levels. "
                "Use fewer."
            )
        if self._text > MAX_EXPANDED_BYTES:
            raise InputError(f"{self._path}: its aliases expand past {MAX_EXPANDED_BYTES >> 20} MiB. Use fewer.")
        result: Node
        if isinstance(node, yaml.MappingNode):
            result = self._mapping(node, depth + 1)
        elif isinstance(node, yaml.SequenceNode):
            result = Sequence(self.convert(item, depth + 1) for item in node.value)
        else:
            result = Scalar(node.value)
            result.is_null = node.tag.endswith(":null")
        result.file, result.line = self._path, node.start_mark.line + 1
        return result

    def _mapping(self, node: yaml.MappingNode, depth: int) -> Mapping:
        own, merged = Mapping(), Mapping()
        for key_node, value_node in node.value:
            key, value = self.convert(key_node, depth), self.convert(value_node, depth)
            if not isinstance(key, Scalar):
                fail(key, "a key must be text. Put quotes round a value that begins with '{{'.")
            if key_node.tag.endswith(":merge"):
                for other in reversed(items(value)):
                    merged.update(mapping(other, "what is merged"))
            elif key in own:
                fail(key, f"'{key}' is given twice. Remove one.")
            else:
                own[key] = value
        merged.update(own)
        return merged
