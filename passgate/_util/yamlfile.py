"""YAML that remembers its lines, so that a message can point at the mistake."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn

import yaml

from passgate._util.files import read_start
from passgate.errors import InputError, near_miss
from passgate.language import listed, phrase, sentences, t

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 100_000
MAX_VALUE_BYTES = 128 << 10
"""Linux passes no longer argument or variable to a program."""
MAX_EXPANDED_BYTES = 16 << 20

_SUSPECTS = {
    "\t": phrase("Indent with spaces, not tabs."),
    "\xa0": phrase("Replace the no-break space on that line, or the one before, with a plain one."),
    "：": phrase("Replace the full-width colon on that line, or the one before, with ': '."),
    "```": phrase("Remove the Markdown fence."),
}


class _Located:
    file: Path
    line: int


class Scalar(str, _Located):
    """A value as it was typed. What it means is for its reader to say: `no` and `1.10` may well be text."""

    is_null: bool


class Sequence(list["Node"], _Located): ...


class Mapping(dict[str, "Node"], _Located):
    """Its keys are Scalars, with lines of their own."""


Node = Scalar | Sequence | Mapping


def fail(node: Any, message: str) -> NoReturn:
    where = f"{node.file}:{node.line}: " if isinstance(node, Node) else ""
    raise InputError(where + message)


def is_null(node: object) -> bool:
    return node is None or (isinstance(node, Scalar) and node.is_null)


def _suspect(text: str) -> str:
    return next((t(hint) for char, hint in _SUSPECTS.items() if char in text), "")


def mapping(node: Node, what: str, keys: Collection[str] | None = None) -> Mapping:
    """The node as a mapping that has no key but `keys`."""
    if not isinstance(node, Mapping):
        hint = _suspect(node) if isinstance(node, Scalar) else ""
        fail(node, sentences([t("{} must be a mapping of 'key: value' lines.", what), hint]))
    for key in node:
        if keys is not None and key not in keys:
            hint = near_miss(key, keys, t("Its keys are: {}.", listed(keys)))
            fail(key, t("'{}' is not a key of {}.", key, what) + hint)
    return node


def text(node: Node, what: str) -> str:
    if not isinstance(node, Scalar) or node.is_null or not node.strip():
        hint = t("Put quotes around a value that holds ': ' or begins with '{{{{'.")
        fail(node, sentences([t("{} must be text.", what), hint if isinstance(node, Mapping) else ""]))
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
        raise InputError(t("{}: over the limit of {} MiB. Move long commands into scripts.", path, MAX_BYTES >> 20))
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
        hint = _suspect(nearby) or t("Check the indentation and quotes there.")
        raise InputError(t("{}:{}: not valid YAML: {}. ", path, line, error.problem) + hint) from error
    except yaml.YAMLError as error:
        raise InputError(t("{}: not UTF-8 text. Save it as UTF-8.", path)) from error
    if root is None or root.tag.endswith(":null"):
        empty = Mapping()
        empty.file, empty.line = path, 1
        return empty
    return mapping(_Converter(path).convert(root, 0), t("the file"))


def _check_shape(path: Path, data: bytes) -> None:
    """Before composing, which libyaml does by recursion: it would overflow the C stack."""
    depth = values = 0
    for event in yaml.parse(data, Loader=yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        values += isinstance(event, yaml.NodeEvent)
        if depth > MAX_DEPTH:
            raise InputError(t("{}: nested deeper than the limit of {} levels. Flatten it.", path, MAX_DEPTH))
        if values > MAX_VALUES:
            raise InputError(t("{}: more than the limit of {:,} values. Keep data in other files.", path, MAX_VALUES))
        if isinstance(event, yaml.ScalarEvent) and len(event.value.encode()) > MAX_VALUE_BYTES:
            where, most = f"{path}:{event.start_mark.line + 1 if event.start_mark else 1}", MAX_VALUE_BYTES >> 10
            raise InputError(t("{}: a value is longer than the limit of {} KiB. Move it into a file.", where, most))


class _Converter:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._values = self._text = 0

    def convert(self, node: yaml.Node, depth: int) -> Node:
        self._values += 1
        self._text += len(node.value)
        if self._values > MAX_VALUES or depth > MAX_DEPTH:
            raise self._too_large(t("the limits of {:,} values and {} levels", MAX_VALUES, MAX_DEPTH))
        if self._text > MAX_EXPANDED_BYTES:
            raise self._too_large(f"{MAX_EXPANDED_BYTES >> 20} MiB")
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

    def _too_large(self, limit: str) -> InputError:
        return InputError(t("{}: its aliases expand past {}. Use fewer.", self._path, limit))

    def _mapping(self, node: yaml.MappingNode, depth: int) -> Mapping:
        own, merged = Mapping(), Mapping()
        for key_node, value_node in node.value:
            key, value = self.convert(key_node, depth), self.convert(value_node, depth)
            if not isinstance(key, Scalar):
                fail(key, t("a key must be text. Put quotes around a value that begins with '{{{{'."))
            if key_node.tag.endswith(":merge"):
                for other in reversed(items(value)):
                    merged.update(mapping(other, t("what is merged")))
            elif key in own:
                fail(key, t("'{}' is given twice. Remove one.", key))
            else:
                own[key] = value
        merged.update(own)
        return merged
