"""What a name such as `fold`, `Fold`, `Fold::run` or `mycc.passes.Fold` stands for."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from itertools import filterfalse

_SEPARATOR = r"(?:::|[.:])"
_STANDARD = r"(?:std|core|alloc|__gnu_cxx)::"
"""A Pass called `fold` or `sort` is not the standard library's."""
_SHOWN = 5


def parts_of(function: str) -> list[str]:
    """`fold()` and `Fold<T>::run(int)`, as copied from a profile, lose their brackets."""
    bare = function.strip().partition("(")[0]
    while bare != (shorter := re.sub(r"<[^<>]*>", "", bare)):
        bare = shorter
    return [part for part in re.split(_SEPARATOR, bare.strip()) if part]


def is_name(function: str) -> bool:
    parts = parts_of(function)
    return bool(parts) and all(re.fullmatch(r"~?[\w$]+", part) for part in parts)


def pattern_of(function: str) -> str:
    """A regular expression for the qualified names of that function, or of that class's methods."""
    scopes = rf"{_SEPARATOR}(?:\(anonymous namespace\)::)?".join(map(re.escape, parts_of(function)))
    return rf"^(?!{_STANDARD})(?:.*{_SEPARATOR})?{scopes}(?:{_SEPARATOR}[^:.]+)?$"


def frame_pattern(function: str) -> str:
    """The same for a profile, in which a Python function is `Class.method (package/module.py)`."""
    parts = list(map(re.escape, parts_of(function)))
    splits = ((r"\.".join(parts[at:]), "/".join(parts[:at])) for at in range(1, len(parts)))
    in_modules = (rf"^{name}(?:\.\w+)? \((?:.*/)?{module}(?:/__init__)?\.py\)$" for name, module in splits)
    return "|".join([pattern_of(function), *in_modules])


def owners(function: str, names: Iterable[str]) -> list[str]:
    """The different functions and classes that these matches belong to."""
    last = re.escape(parts_of(function)[-1])
    return sorted({re.sub(rf"\b({last}){_SEPARATOR}[^:.]+$", r"\1", name) for name in names})


def near_names(function: str, names: Iterable[str]) -> list[str]:
    """Functions and classes with a like name. `const-fold`, `const_fold` and `ConstFoldPass` are alike."""

    def key(word: str) -> str:
        return re.sub(r"[\W_]", "", word).lower().removesuffix("pass")

    by_key: dict[str, set[str]] = {}
    wanted = parts_of(function)
    for name in filterfalse(re.compile(_STANDARD).match, names):
        parts = re.split(_SEPARATOR, name)
        for end in {len(parts), max(1, len(parts) - 1)}:
            if parts[end - 1].isidentifier():
                by_key.setdefault(key(parts[end - 1]), set()).add(
                    ("::" if "::" in name else ".").join(parts[max(0, end - len(wanted)) : end])
                )
    word = key(wanted[-1])
    holding = sorted((each for each in by_key if len(word) > 2 and word in each), key=lambda each: (len(each), each))
    close = dict.fromkeys([*difflib.get_close_matches(word, by_key, _SHOWN, 0.7), *holding])
    return [name for each in close for name in sorted(by_key[each])][:_SHOWN]
