"""Pictures for the page. No byte of a step's SVG becomes markup.

A browser runs no script of an `<img>` and fetches nothing for it, so any picture is safe as one. A flame graph must be
live, so it is drawn again from its shapes and text alone, and the page's own script works it.
"""

from __future__ import annotations

import base64
import re
from xml.etree import ElementTree

from markupsafe import Markup

TYPES = {
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}

_SVG = "{http://www.w3.org/2000/svg}"
_SHAPES = {f"{_SVG}{name}": name for name in ("g", "rect", "text", "title")}
_NUMBER, _TEXT = re.compile(r"\d{1,6}(\.\d+)?(e-\d+)?"), re.compile(r".*", re.DOTALL)
_ATTRIBUTES = dict.fromkeys(("x", "y", "width", "height", "rx"), _NUMBER) | {
    "fill": re.compile(r"#[0-9a-f]{3,6}"),
    "text-anchor": re.compile("end"),
    "class": re.compile("hidden"),
    "data-short": _TEXT,
    "data-brief": _TEXT,
}
_PARTS = ["details", "frames", "heading", "legend", "matched", "reset"]


def image(data: bytes, suffix: str, alt: str) -> Markup:
    return Markup('<img alt="{}" src="data:{};base64,{}">').format(alt, TYPES[suffix], base64.b64encode(data).decode())


def flame_graph(data: bytes) -> Markup | None:
    """None unless it has the form of passgate's own flame graphs."""
    # With no prolog there is no DTD, and so no entity to expand.
    if not data.startswith(b"<svg ") or b'<g id="frames" data-character=' not in data:
        return None
    try:
        root = ElementTree.fromstring(data)
    except ElementTree.ParseError:
        return None
    parts = {node.get("id"): node for node in root if node.tag in _SHAPES and node.get("id") in _PARTS}
    if len(parts) != len(_PARTS) or not len(frames := parts["frames"]):
        return None
    width, height, character = root.get("width", ""), root.get("height", ""), frames.get("data-character", "")
    if not all(map(_NUMBER.fullmatch, (width, height, character))) or not all(map(_is_frame, frames)):
        return None

    def draw(node: ElementTree.Element, depth: int) -> Markup:
        if node.tag not in _SHAPES or depth > 3:
            return Markup()
        kept = {key: value for key, value in node.items() if key in _ATTRIBUTES and _ATTRIBUTES[key].fullmatch(value)}
        if parts.get(node.get("id")) is node:
            kept |= {"data-part": node.attrib["id"]} | ({"data-character": character} if node is frames else {})
        attributes = Markup().join(Markup(' {}="{}"').format(*pair) for pair in kept.items())
        inside = Markup().join(draw(child, depth + 1) for child in node) if len(node) else node.text or ""
        return Markup("<{0}{1}>{2}</{0}>").format(_SHAPES[node.tag], attributes, inside)

    inside = Markup().join(draw(node, 1) for node in root)
    return Markup('<svg class="flame" viewBox="0 0 {} {}" tabindex="0">{}</svg>').format(width, height, inside)


def _is_frame(node: ElementTree.Element) -> bool:
    """Whether it has all that the script reads."""
    shapes = [_SHAPES.get(each.tag) for each in node.iter()]
    whole = len(node) == 3 and shapes == ["g", "title", "rect", "text"] and "\n" in (node[0].text or "")
    return whole and {"data-short", "data-brief"} <= node.attrib.keys()
