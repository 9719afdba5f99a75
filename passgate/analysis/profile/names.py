"""Takes demangled C++ and Rust names apart, and Python's dotted ones. Other names come through unchanged."""

from __future__ import annotations

import functools
import re

_TOKEN = re.compile(
    r"\(anonymous namespace\)"
    r"|\boperator(?:\(\)|\[\]| (?:new|delete)(?:\[\])?| (?=\w)|<=>|->\*?|<<=?|>>=?|[<>]=?|[-+*/%^&|~!=,]+)"
    r"|\w+|::|->|.",
    re.DOTALL,
)
_LOOKS_LIKE_CPP = re.compile(r"operator|[\w *&]+[<(]|[^;/]*::")
_DECORATION = re.compile(r"\[abi:\w+\]| \[clone [^]]*\]|@.*|\.(?:isra|part|constprop|cold|lto_priv|llvm)\b[.\w]*")
_QUALIFIER = re.compile(r" (?:const|volatile|&&?)(?=$|::| )")
_BEFORE_NAME = re.compile(r"(?<!operator)(?<!\(anonymous)(?<!\{unnamed) ")
_HANDLER = re.compile(r"std::_Function_handler<(.*(?:\}|\$_\d+)) ?>::_M_invoke")
_LAMBDA = re.compile(r"\{lambda|\$_\d|\{+(?:closure|shim|vtable)|<(?:lambda|genexpr|\w+comp)>")
_FILE = re.compile(r" \([^()]*\.\w+\)$| \(<.*>\)$")
_DOTTED = re.compile(r"(?:\w+|<\w+>)(?:\.(?:[^\W\d]\w*|<\w+>))*")
_RUST_TYPE = re.compile(r"(?:&|\*const |\*|mut |dyn )*(.*)", re.DOTALL)
_PATH = re.compile(r"\w+::")


def _outside_brackets(text: str) -> str:
    kept, depth = [], 0
    for token in _TOKEN.findall(text):
        if token in ("<", "("):
            depth += 1
        elif token in (">", ")"):
            depth = max(0, depth - 1)
        elif not depth:
            kept.append(token)
    return "".join(kept)


def _rust_path(name: str) -> str:
    """`Type::method` for `<Type as Trait>::method`. A type without a path, such as `[T]`, gives way to its trait."""
    depth, parts = 0, [""]
    tokens = iter(re.findall(r" as |->|\w+|.", name[1:], re.DOTALL))
    for token in tokens:
        depth += (token == "<") - (token == ">")
        if depth < 0:
            break
        if token == " as " and not depth:
            parts.append("")
        else:
            parts[-1] += token
    paths = (_RUST_TYPE.sub(r"\1", part, count=1) for part in parts)
    return next(filter(_PATH.match, paths), "core::primitive") + "".join(tokens)


@functools.lru_cache(maxsize=1 << 16)
def qualified_name(name: str) -> str:
    """The name with its scopes, and without return type, template arguments, parameters or clone suffix."""
    if name.startswith("["):
        return name
    bare = _FILE.sub("", name) or name
    if not _DOTTED.fullmatch(bare) or bare.endswith(".cold"):
        bare = _DECORATION.sub("", bare) or name
    if _DOTTED.fullmatch(bare):
        return bare.replace(".<locals>", "")
    if bare.startswith("<") and re.search(r"\w.*>::\w", bare):
        bare = _rust_path(bare)
    if not _LOOKS_LIKE_CPP.match(bare):
        return bare
    if handler := _HANDLER.match(bare):
        bare = handler[1]  # an optimised build inlines the lambda into std::function's handler, so this is the lambda
    plain = _QUALIFIER.sub("", _outside_brackets(bare)).strip().replace("::::", "::").removesuffix("::")
    return _BEFORE_NAME.split(plain)[-1].lstrip("*&") or name


def _separator(name: str) -> str:
    return "." if _DOTTED.fullmatch(qualified_name(name)) else "::"


def _parts(name: str) -> tuple[list[str], list[str]]:
    """The scopes of the named function, and the lambdas inside it."""
    parts = [part for part in qualified_name(name).split(_separator(name)) if part != "(anonymous namespace)"] or [name]
    first = next((index for index, part in enumerate(parts) if index and _LAMBDA.match(part)), len(parts))
    return parts[:first], [part for part in parts[first:] if _LAMBDA.match(part)]


def class_and_method(name: str) -> tuple[str, str]:
    """The innermost scope ("" for none) and the function. A lambda counts as the function that holds it."""
    holder = _FILE.sub("", name).partition(".<locals>")[0] if ".<locals>" in name else name
    scope, method = ["", *_parts(holder or name)[0]][-2:]
    return scope, method


def short_name(name: str) -> str:
    """A name to show: `Class::method`, with `std::` kept so that library code stays recognisable."""
    scopes, lambdas = _parts(name)
    prefix = scopes[:1] if len(scopes) > 2 and scopes[0] in ("std", "__gnu_cxx") else []
    return _separator(name).join([*prefix, *scopes[-2:], *lambdas])


def holder_name(name: str) -> str:
    """The short name of the function that holds a lambda or a comprehension, or else the function's own."""
    return _separator(name).join(_parts(name)[0][-2:])


def is_unknown(name: str) -> bool:
    """Whether the frame has no symbol: `[unknown]`, or the `[libfoo.so]` that stands for one."""
    return name.startswith("[") and name.endswith("]")
