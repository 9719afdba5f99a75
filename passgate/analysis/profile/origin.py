"""Tells the project's own code from the libraries under it."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Literal

from passgate.analysis.profile.model import Profile, Stack
from passgate.analysis.profile.names import is_unknown, qualified_name
from passgate.errors import InputError
from passgate.language import sentences, t

Origin = Literal["project", "library", "allocator", "kernel", "unknown"]

KERNEL = "[kernel]"
STANDARD, INSTALLED = "stdlib/", "site-packages/"
"""What the module of a Python function starts with, if it is not the project's."""
PRELOAD = "libpassgate-preload.so"
_KERNEL_MODULE = re.compile(r"\[(?!unknown|vdso|vsyscall|heap|stack|anon|JIT)|vmlinu[xz]|.*\.ko(?:\.\w+)?$")
_KERNEL_ENTRY = re.compile(r"entry_SYSCALL|do_syscall_|asm_(?:exc|sysvec|common)_|el0t?_|ret_from_fork|.*_\[k\]$")
_RUNTIME_MODULE = re.compile(
    r"(?:lib(?:c|m|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+(?:abi)?|profiler|unwind)|ld)(?:\.so|-[\dlm])|\[v"
)
_ALLOCATOR = re.compile(
    r"operator (?:new|delete)|(?:tc|je|mi)_(?:malloc|free|new|delete)|tcmalloc::|(?:__rustc::)?__r(?:ust|dl)_\w*alloc"
    r"|(?:_+(?:GI_+)?(?:libc_|int_)?)?(?:(?:m|c|re|aligned_)alloc|c?free|(?:posix_)?memalign)$"
    r"|(?:malloc_consolidate|unlink_chunk|sysmalloc|tcache_(?:get|put))$"
)
# A C++ project may have a namespace `core` too, so Rust's is known by its modules.
_STANDARD = re.compile(
    r"(?:std|__gnu_cxx|__cxxabiv1|__pstl|hashbrown|__rustc)::|(?:core|alloc)::(?:alloc|any|array|borrow|boxed|cell|char"
    r"|clone|cmp|collections|convert|core_arch|fmt|hash|hint|intrinsics|iter|mem|num|ops|option|primitive|ptr|raw_vec"
    r"|rc|result|slice|str|string|sync|ub_checks|vec)::"
)
_FOREIGN_FILE = re.compile(
    r"<|(?:stdlib|site-packages)/|/(?:rustc|rust/deps|usr/(?:local/)?include|usr/lib/(?:gcc|llvm[^/]*))/"
    r"|.*/(?:\.cargo/(?:registry|git)|rustlib/src|include/c\+\+|lib/(?:gcc|clang))/"
)
_LIBC = re.compile(
    r"(?:__|_IO_|_dl_|_Unwind_|pthread_)[^:]*$"
    r"|(?:mem(?:cpy|move|set|cmp|chr)|str(?:n?len|n?cmp|n?cpy|r?chr|str)|v?(?:f|s|sn)?printf"
    r"|f?(?:read|write|open|close)|fflush|f?puts|strn?dup|call_init|qsort(?:_r)?|_start|start_thread|clone3?)$"
)
_CALLS_BACK = re.compile("start|clone|qsort|once|exit|init|_dl_")


def is_kernel(module: str) -> bool:
    return bool(_KERNEL_MODULE.match(module))


def is_foreign_file(path: str) -> bool:
    """Whether a source file is a language's own, the system's, or that of an installed package."""
    return bool(_FOREIGN_FILE.match(path))


def is_python(module: str) -> bool:
    """A Python function's module is its file."""
    return module.endswith(".py") or module.startswith("<")


def may_hold_project_code(module: str) -> bool:
    return bool(module) and module != PRELOAD and not module.startswith("[") and not _RUNTIME_MODULE.match(module)


@functools.lru_cache(maxsize=1 << 16)
def origin(name: str, module: str) -> Origin:
    if is_foreign_file(module):
        return "library"
    if is_python(module):
        return "project"
    if is_kernel(module):
        return "kernel"
    if is_unknown(name):
        return "unknown"
    plain = qualified_name(name)
    if _ALLOCATOR.match(plain):
        return "allocator"
    if _STANDARD.match(plain) or _RUNTIME_MODULE.match(module) or name.endswith("@plt") or plain == "_start":
        return "library"
    return "library" if not module and _LIBC.match(plain) else "project"


def project_functions(profile: Profile, library: Sequence[str] = ()) -> set[str]:
    """The profile's functions that are the project's. `library` holds regular expressions for more that are not."""
    patterns = [user_pattern(text, "library") for text in library]
    return {
        name
        for name in set().union(*profile.stacks)
        if origin(name, profile.module(name)) == "project"
        and not any(each.search(qualified_name(name)) or each.search(profile.module(name)) for each in patterns)
    }


def user_pattern(text: str, what: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        cause = t("the {} pattern '{}' is not a regular expression: {}.", what, text, error)
        raise InputError(sentences([cause, t("Put a backslash before ( ) [ ] * +.")])) from error


def guess_modules(stacks: Iterable[Stack]) -> dict[str, str]:
    """Folded stacks name no modules, but what the kernel calls is the kernel's, and likewise for most of libc."""
    callees: dict[str, set[str]] = {}
    for stack in stacks:
        for caller, callee in pairwise(("", *stack)):
            callees.setdefault(caller, set()).add(callee)
    plain = {name for names in callees.values() for name in names if "::" not in name and not is_unknown(name)}
    seeds = {KERNEL: filter(_KERNEL_ENTRY.match, plain), "libc.so": (n for n in plain if origin(n, "") != "project")}
    modules: dict[str, str] = {}
    for module, names in seeds.items():
        waiting = list(names)
        while waiting:
            name = waiting.pop()
            if name in plain and name not in modules and not name.startswith("operator"):
                modules[name] = module
                if module == KERNEL or not _CALLS_BACK.search(name):
                    waiting.extend(callees.get(name, ()))
    return modules
