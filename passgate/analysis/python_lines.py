"""Which changed statements of Python files a command reaches. `_watch_lines.py` watches them, in the user's Python."""

from __future__ import annotations

import ast
import hashlib
import json
import shutil
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from passgate.analysis.binaries.tracer import Watch
from passgate.analysis.edited_lines import Edited

_FIRST_ON_PATH = 'export PYTHONPATH="$0${PYTHONPATH:+:$PYTHONPATH}"; exec "$@"'  # not a message
_NO_CODE = (ast.Global, ast.Nonlocal, ast.Pass, ast.Try, ast.TryStar)


@dataclass(frozen=True)
class Script:
    digest: str
    """Any file with these bytes is the script, wherever it was installed."""
    statements: dict[str, range]
    """By each changed line, as `file:line`, the lines of its statement. Pythons differ in which of them they report."""


def read_script(path: Path, name: str, edit: Edited) -> Script:
    source = path.read_bytes()
    spans = {number: span for span in _spans(ast.parse(source)) for number in span}
    firsts = [number for block in edit.moved for number in [each for each in block if each in spans][:1]]
    statements = {f"{name}:{number}": spans[number] for number in (*edit.lines, *firsts) if number in spans}
    return Script(hashlib.sha256(source).hexdigest(), statements)


def _spans(node: ast.AST) -> Iterator[range]:
    """The lines of each statement that has code, less those of the statements within it."""
    if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
        return
    children = list(ast.iter_child_nodes(node))
    blocks = [child for child in children if isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case)]
    own = [each for child in children if child not in blocks for each in ast.walk(child)]
    only_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if not (only_text or isinstance(node, _NO_CODE) or (isinstance(node, ast.AnnAssign) and not node.value)):
        lines = [getattr(each, key, None) for each in own for key in ("lineno", "end_lineno")]
        if numbers := list(filter(None, [*lines, getattr(node, "lineno", None)])):
            yield range(min(numbers), max(numbers) + 1)
    for block in blocks:
        yield from _spans(block)


def add_to(watch: Watch, scripts: Iterable[Script], lines: Collection[str]) -> None:
    """Have the watch report these lines of the scripts too."""
    plan: dict[str, dict[str, list[list[int]]]] = {}
    for script in scripts:
        for line in filter(lines.__contains__, script.statements):
            file, span = Path(line.rpartition(":")[0]).name, script.statements[line]
            plan.setdefault(file, {}).setdefault(script.digest, []).append([span.start, span.stop, len(watch.names)])
            watch.names.append([line])
    if plan:
        folder = watch.hits.with_name("python")
        folder.mkdir()
        (folder / "plan.json").write_text(json.dumps({"files": plan, "hits": str(watch.hits)}))
        shutil.copyfile(Path(__file__).with_name("_watch_lines.py"), folder / "sitecustomize.py")
        watch.under = [*watch.under, "sh", "-c", _FIRST_ON_PATH, str(folder)]
