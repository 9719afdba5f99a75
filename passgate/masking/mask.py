"""Taking secrets out of text and streams.

A secret is learnt where it comes in (the environment, a setting, a command), and from then on this process masks it
wherever it turns up.
"""

from __future__ import annotations

import functools
import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from passgate.language import mapped
from passgate.masking.finding import HIDDEN, SHAPES, Swap, is_distinct, secrets_in, swap_in

_LONGEST_SHAPE = 1024
_learnt: dict[str, str] = {}
"""Each secret, and what stands for it in a message."""


def learn(value: Any) -> None:
    """Note the secrets in settings, variables or a command's words."""
    for secret in filter(is_distinct, secrets_in(value)):
        _learnt.setdefault(secret, HIDDEN)


def learn_reference(secret: str, reference: str) -> None:
    """Messages show a stored secret by its reference, so that a command in them can be typed as it stands."""
    learn({"password": secret})
    if is_distinct(secret):
        _learnt[secret] = reference


def _spellings(secret: str) -> set[str]:
    """As it is in JSON, Python, a shell, an address or a page; and each line of a key, whatever the line ends."""
    if secret.isascii() and secret.replace("_", "").replace("-", "").isalnum():
        return {secret}
    import html
    from urllib.parse import quote, unquote

    raw = os.fsencode(secret)
    escaped = [json.dumps(secret, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)]
    escaped += [repr(secret)[1:-1], secret.replace("'", "'\"'\"'"), secret.replace("'", "'\\''"), html.escape(secret)]
    lines = [line.strip() for line in secret.splitlines() if len(line.strip()) >= 16 and not line.startswith("-----")]
    return set(filter(is_distinct, [secret, secret.strip(), quote(raw, safe=""), unquote(secret), *escaped, *lines]))


class Mask:
    def __init__(self, secrets: Iterable[str], *, shapes: bool = True) -> None:
        """With `shapes`, it also hides what nobody has named, such as the password in any address."""
        spelt = {os.fsencode(spelling) for secret in secrets for spelling in _spellings(secret)}
        self.secrets = sorted(spelt, key=lambda secret: (-len(secret), secret))
        self.shapes = [re.compile(shape.encode()) for shape in SHAPES] if shapes else []

    def data(self, data: bytes) -> bytes:
        for secret in self.secrets:
            data = data.replace(secret, HIDDEN.encode())
        for shape in self.shapes:
            data = shape.sub(_hide_group, data)
        return data

    def text(self, text: str) -> str:
        return self.data(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")


def _hide_group(match: re.Match[bytes]) -> bytes:
    if match[1].startswith((HIDDEN.encode(), b"$", b"{{")):
        return match[0]
    return match.string[match.start() : match.start(1)] + HIDDEN.encode() + match.string[match.end(1) : match.end()]


class Stream:
    """Masks bytes that come in pieces, by holding back an end that may be the start of a secret."""

    def __init__(self, mask: Mask) -> None:
        self._mask, self._held = mask, b""

    def feed(self, piece: bytes) -> bytes:
        if not self._mask.secrets and not self._mask.shapes:
            return piece
        data = self._held + piece
        start = max(0, len(data) - _LONGEST_SHAPE)
        cut = max(start, *(data.rfind(space, start) + 1 for space in b" \t\r\n"))
        while (earlier := min(self._starts_across(data, cut), default=cut)) < cut:
            cut = earlier
        self._held = data[cut:]
        return self._mask.data(data[:cut])

    def _starts_across(self, data: bytes, cut: int) -> Iterator[int]:
        for secret in self._mask.secrets:
            at = max(0, cut - len(secret) + 1) - 1
            while (at := data.find(secret[:1], at + 1, cut)) >= 0:
                if secret.startswith(data[at : at + len(secret)]):
                    yield at
        for shape in self._mask.shapes:
            yield from (m.start() for m in shape.finditer(data, max(0, cut - _LONGEST_SHAPE)) if m.end() >= cut)

    def end(self) -> bytes:
        held, self._held = self._held, b""
        return self._mask.data(held)


@functools.lru_cache(maxsize=4)
def _mask_for(learnt: tuple[str, ...], variables: tuple[tuple[str, str], ...], shapes: bool) -> Mask:
    return Mask({*learnt, *filter(is_distinct, secrets_in(dict(variables)))}, shapes=shapes)


def current(*, shapes: bool = True) -> Mask:
    """Of all that has been learnt, and of this process's environment."""
    return _mask_for(tuple(_learnt), tuple(os.environ.items()), shapes)


def masked(value: Any) -> Any:
    """Text, or JSON data, without secrets."""
    return each_text(value, current().text)


def hidden(value: Any) -> Any:
    """Settings or a command, without secrets. Here their place gives them away, so short ones go too."""
    return masked(swap_in(value, lambda _: HIDDEN))


def shown(value: Any) -> Any:
    """A message, or JSON data, without the secrets of settings. It costs nothing where there are none."""
    if not _learnt:
        return value
    mask = Mask(_learnt, shapes=False)
    references = sorted(_learnt.items(), key=lambda pair: -len(pair[0]))

    def show(text: str) -> str:
        for secret, reference in references:
            text = text.replace(secret, reference)
        return mask.text(text)

    return each_text(value, show)


def each_text(value: Any, change: Swap) -> Any:
    if isinstance(value, str):
        return mapped(value, change)
    if isinstance(value, dict):
        return {each_text(key, change): each_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [each_text(item, change) for item in value]
    return value
