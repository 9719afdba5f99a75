"""Seeded changes to a text input, for any language. Most are invalid, and the baseline sorts those out."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from random import Random

from passgate.analysis.outputs._names import COMMENT, WORD, Names, paragraph, replaced

MAX_BYTES = 256 << 10
_NUMBER = re.compile(r"(?<![\w%@$.])\d{1,9}(?:\.\d+)?")
_LAST_NUMBER = re.compile(_NUMBER.pattern + r"(?=\W*$)")
_SCRIPTS = (".sh", ".bash", ".zsh", ".mk", ".cmake", ".js", ".mjs", ".rb", ".pl", ".lua", ".tcl")
_ACTS = re.compile(
    r"\b(?:exec|eval|open|__import__|system|os|sys|write\w*|save\w*|tofile|dump\w*|export|memmap|load)\b"
)
_HARMLESS_MODULES = {"argparse", "dataclasses", "functools", "itertools", "math", "typing", "__future__"}
_HARMLESS_MODULES |= {"numpy", "torch", "pypto", "paddle", "jax", "triton"}
_BOUNDARIES = (1, 17, 128, 257, 4096, 65535, 65536, 1 << 20, 1 << 22, 1 << 23, 1 << 24, 1 << 24, (1 << 31) - 1)
_LIMITS = range(64, 10_001)  # `enlarge` passes smaller ones anyway

Lines = list[str]
Change = Callable[[Lines, int, Random], None]


def text_to_change(name: str, content: bytes) -> str | None:
    """None if the input is binary or large, or if it is a script that could harm files once its lines are moved."""
    if len(content) > MAX_BYTES or b"\0" in content or name.lower().endswith(_SCRIPTS):
        return None
    text = content.decode(errors="surrogateescape")
    if name.lower().endswith(".py"):
        return text if _only_computes(content) and not _ACTS.search(text) else None
    return None if text.startswith("#!") else text


def _only_computes(script: bytes) -> bool:
    """Whether it imports nothing but array libraries and the like. Any other module may act on files."""
    try:
        nodes = list(ast.walk(ast.parse(script)))
    except (SyntaxError, ValueError, RecursionError):
        return False
    modules = [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    modules += ["." * node.level + (node.module or "") for node in nodes if isinstance(node, ast.ImportFrom)]
    return {module.partition(".")[0] for module in modules} <= _HARMLESS_MODULES


def mutate(text: str, donors: Sequence[str], coin: Random) -> str:
    """`donors` are other inputs, from which lines are spliced in."""
    lines = text.splitlines()
    # Changes to the flow of values mostly keep a program valid, so many of those can be made at once.
    changes, counts = (_OF_VALUES, (1, 2, 3, 5, 8)) if coin.random() < 0.7 else (_OF_TEXT, (1, 1, 1, 2))
    for _ in range(coin.choice(counts)):
        if changes is _OF_TEXT and coin.random() < 0.15:
            _splice(lines, coin.randint(0, len(lines)), coin.choice([*donors, text]).splitlines(), coin)
        else:
            _apply(coin.choices([*changes], [*changes.values()])[0], lines, coin)
    return "\n".join(lines) + "\n"


def enlarge(text: str, coin: Random) -> str:
    """More and larger values than the input has, most often in one of its functions alone."""
    lines = text.splitlines()
    lines = _one_paragraph(lines, coin) if coin.random() < 0.8 else lines
    for change, chance in ((_other_operand, 0.3), (_twin, 0.25), (_extreme_number, 0.4), (_multiply, 0.8)):
        if coin.random() < chance:
            _apply(change, lines, coin)
    return "\n".join(lines) + "\n"


def lengthen(text: str, count: int, coin: Random) -> str:
    """A statement is done `count` times over, each time on its own last result, which most often keeps its type."""
    lines = text.splitlines()
    names = Names(lines, coin.randrange(len(lines)))
    if statements := names.statements():
        at = coin.choice(statements)
        line, definition, operand = lines[at], names.definition(at), coin.choice(names.operands(at)[-2:])
        assert definition
        stem = _new_name(definition[0], coin)
        values = [operand[0], *(f"{stem}{number}" for number in range(count)), definition[0]]
        lines[at : at + 1] = [_filled(line, [(operand, old), (definition, new)]) for old, new in pairwise(values)]
    return "\n".join(lines) + "\n"


def limits_in(patch: str) -> list[int]:
    """The numbers that a patch brings in which could be the size of a buffer, a window or a budget."""

    def numbers(sign: str) -> set[int]:
        code = re.sub(r"(?m)(//|# ).*", "", "\n".join(re.findall(rf"(?m)^[{sign}](?![-+]{{2}} )(.*)", patch)))
        written = re.findall(
            r"(?<![\w.])(?:1[uUlL]* *<< *(\d\d?)\b|(0[xX][\da-fA-F]{1,8}|[1-9][\d'_]{0,9})[uUlL]*(?![\w.]))", code
        )
        return {1 << int(shift) if shift else int(re.sub("['_]", "", plain), 0) for shift, plain in written}

    return sorted(number for number in numbers("+") - numbers("-") if number in _LIMITS)


def _apply(change: Change, lines: Lines, coin: Random) -> None:
    if code := [index for index, line in enumerate(lines) if not COMMENT.match(line)]:
        change(lines, coin.choice(code), coin)


def _one_paragraph(lines: Lines, coin: Random) -> Lines:
    code = [index for index, line in enumerate(lines) if not COMMENT.match(line)]
    return [lines[index] for index in paragraph(lines, coin.choice(code))] if code else lines


def _splice(lines: Lines, at: int, donor: Lines, coin: Random) -> None:
    start = coin.randrange(len(donor)) if donor else 0
    if coin.random() < 0.5:
        lines += ["", *(donor[index] for index in paragraph(donor, start))]
    else:
        lines[at:at] = donor[start : start + coin.randint(1, 4)]


def _drop(lines: Lines, at: int, coin: Random) -> None:
    del lines[at : at + coin.choice((1, 1, 1, 2, 4))]


def _drop_paragraph(lines: Lines, at: int, _: Random) -> None:
    span = paragraph(lines, at)
    del lines[span.start : span.stop]


def _double(lines: Lines, at: int, coin: Random) -> None:
    lines[at:at] = lines[at : at + coin.choice((1, 1, 2, 4))]


def _swap(lines: Lines, at: int, coin: Random) -> None:
    other = min(len(lines) - 1, at + coin.choice((1, 1, 2, 5)))
    lines[at], lines[other] = lines[other], lines[at]


def _other_word(lines: Lines, at: int, coin: Random) -> None:
    """A word that is no name becomes one from the same place in a line of as many words, such as another operation."""
    names, words = Names(lines, at), list(WORD.finditer(lines[at]))
    if places := [place for place, word in enumerate(words) if word[0] not in names.defined_in]:
        place, alike = coin.choice(places), [each for each in map(WORD.findall, lines) if len(each) == len(words)]
        starts_alike = [each for each in alike if each[0] == words[0][0]]
        others = [each for each in alike if not each[place][0].isdigit()] or alike
        new = coin.choice(starts_alike if len(starts_alike) > 1 else others)[place]
        lines[at] = replaced(lines[at], words[place], new)


def _other_operand(lines: Lines, at: int, coin: Random) -> None:
    names = Names(lines, at)
    if operands := names.operands(at):
        word = coin.choice(operands[-2:] if coin.random() < 0.7 else operands)
        new = operands[-1 if word is not operands[-1] else -min(2, len(operands))][0]
        lines[at] = replaced(lines[at], word, new if coin.random() < 0.3 else names.another(word[0], at, coin))


def _swap_operands(lines: Lines, at: int, _: Random) -> None:
    if len(words := Names(lines, at).operands(at)) > 1:
        lines[at] = replaced(replaced(lines[at], words[-1], words[-2][0]), words[-2], words[-1][0])


def _use_instead(line: str, old: str, new: str, coin: Random) -> str:
    same = [word for word in WORD.finditer(line) if word[0] == old]
    return replaced(line, coin.choice(same), new) if same else line


def _copy(lines: Lines, at: int, coin: Random) -> None:
    """A definition is made again under a new name, and a later line uses the copy."""
    names = Names(lines, at)
    if word := names.definition(at):
        new = _new_name(word[0], coin)
        if uses := names.uses(word[0]):
            use = coin.choice(uses)
            lines[use] = _use_instead(lines[use], word[0], new, coin)
        lines.insert(at + 1, replaced(lines[at], word, new))


def _new_name(old: str, coin: Random) -> str:
    return f"{old.rstrip('0123456789')}{coin.randrange(1000, 10_000_000)}"


def _filled(line: str, changes: Iterable[tuple[re.Match[str], str]]) -> str:
    for old, new in sorted(changes, key=lambda change: -change[0].start()):
        line = replaced(line, old, new)
    return line


def _statement(lines: Lines, names: Names, model: int, given: Sequence[str], coin: Random) -> tuple[str, str]:
    """A line like the model, with these operands, and the new name that it defines. Its own number keeps it apart."""
    definition, slots = names.definition(model), names.operands(model)[-2:]
    assert definition
    name, given = _new_name(definition[0], coin), coin.sample(given[: len(slots)], len(slots))
    line = _filled(lines[model], [(definition, name), *zip(slots, given, strict=True)])
    return _LAST_NUMBER.sub(str(coin.randint(2, 9999)), line), name


def _insert(lines: Lines, at: int, coin: Random) -> None:
    """An operand goes through further statements first."""
    names = Names(lines, at)
    if (operands := names.operands(at)) and (statements := names.statements()):
        word, added = coin.choice(operands[-2:]), []
        value = word[0]
        for _ in range(coin.choice((1, 1, 1, 3))):
            other = value if coin.random() < 0.2 else names.another(word[0], at, coin)
            line, value = _statement(lines, names, coin.choice(statements), (value, other), coin)
            added.append(line)
        lines[at : at + 1] = [*added, replaced(lines[at], word, value)]


def _multiply(lines: Lines, at: int, coin: Random) -> None:
    """Many values at once, for what small inputs never fill: counters, buffers, windows.

    They are made one from another, all from one value, or as copies of one; then each is used by itself, or all are
    combined. Half the time a second value gets the same, since a limit often shows only between two that pass it.
    """
    names = Names(lines, at)
    if not (statements := names.statements()):
        return
    at = coin.choice(statements)
    operands = names.operands(at)
    word, count = coin.choice(operands[-2:]), coin.choice((5, 9, 18, 18, 18, 35, 70, 70, 140, 270))
    pairs = [index for index in statements if len(names.operands(index)) > 1]
    model, sinks = coin.choice(statements), names.sinks()
    way, use = coin.choice(("chain", "fan", "copies")), coin.choice(("each", "backwards", "forwards"))
    if way == "fan":  # a compiler merges statements that are the same
        model = coin.choice([index for index in statements if _LAST_NUMBER.search(lines[index])] or statements)
    origins = [word[0], names.another(word[0], at, coin)][: coin.randint(1, 2)]
    if way != "chain" and coin.random() < 0.7 and (sources := names.sources()):
        origins = coin.choices(sources, k=len(origins))
        at = max(at, *(names.defined_in[origin] + 1 for origin in origins))
    added, value = [], word[0]
    for origin in origins:
        made, source = [origin], names.defined_in[origin]
        for _ in range(count + coin.randrange(4)):
            if way == "copies" and (definition := names.definition(source)):
                line = replaced(lines[source], definition, name := _new_name(origin, coin))
            else:
                line, name = _statement(lines, names, model, (made[-1 if way == "chain" else 0], origin), coin)
            made.append(name)
            added.append(line)
        if sinks and (use == "each" or not pairs):
            results = made[1:]
        else:
            value, pair = made[-1], coin.choice(pairs or statements)
            for name in made[:-1] if use == "forwards" else made[-2::-1]:
                line, value = _statement(lines, names, pair, (value, name), coin)
                added.append(line)
            results = [value] if sinks else []
        added += [replaced(lines[sinks[-1]], names.operands(sinks[-1])[-1], name) for name in results]
    lines[at : at + 1] = [*added, lines[at] if sinks else _use_instead(lines[at], word[0], value, coin)]


def _twin(lines: Lines, at: int, coin: Random) -> None:
    """A function's body comes again under new names and with another number, so that unlike parts lie side by side."""
    names = Names(lines, at)
    if names.defined_in:
        body = range(min(names.defined_in.values()), max([*names.defined_in.values(), *names.sinks()]) + 1)
        new = {name: _new_name(name, coin) for name in names.defined_in}
        twin = [WORD.sub(lambda word: new.get(word[0], word[0]), lines[index]) for index in body]
        _other_number(twin, coin.randrange(len(twin)), coin, everywhere=True)
        place = coin.choice((body.start, body.stop))
        lines[place:place] = twin


def _extreme_number(lines: Lines, at: int, coin: Random) -> None:
    at = coin.choice([index for index, line in enumerate(lines) if _NUMBER.search(line)] or [at])
    _other_number(lines, at, coin, everywhere=True, among=_BOUNDARIES)


def _bypass(lines: Lines, at: int, coin: Random) -> None:
    """A definition goes, and its uses take another value."""
    names = Names(lines, at)
    if word := names.definition(at):
        operands = names.operands(at)
        new = coin.choice(operands[-2:])[0] if operands else names.another(word[0], at, coin)
        for use in names.uses(word[0]):
            lines[use] = WORD.sub(lambda each: new if each[0] == word[0] else each[0], lines[use])
        del lines[at]


def _use_again(lines: Lines, at: int, coin: Random) -> None:
    """A line that only uses values, such as a store, is made again for another one."""
    names = Names(lines, at)
    if sinks := names.sinks():
        sink = coin.choice(sinks)
        word = names.operands(sink)[-1]
        lines.insert(sink, replaced(lines[sink], word, names.another(word[0], sink, coin)))


def _other_number(lines: Lines, at: int, coin: Random, everywhere: bool = False, among: Sequence[int] = ()) -> None:
    """Often wherever it stands, since shapes and types must go on agreeing."""
    numbered = [index for index, line in enumerate(lines) if _NUMBER.search(line) and not COMMENT.match(line)]
    if not numbered:
        return
    at = min(numbered, key=lambda index: abs(index - at))
    old = coin.choice(list(_NUMBER.finditer(lines[at])))
    value = int(float(old[0]))
    near = (0, 1, 2, value + 1, max(0, value - 1), value // 2, value * 2, value * 3 + 1, value << coin.randint(2, 10))
    new = str(coin.choice(among or near)) + ".0" * ("." in old[0])
    if not everywhere and coin.random() < 0.3:
        lines[at] = replaced(lines[at], old, new)
    else:
        lines[:] = [_NUMBER.sub(lambda each: new if each[0] == old[0] else each[0], line) for line in lines]


_OF_TEXT: dict[Change, float] = {_drop: 2, _drop_paragraph: 1, _double: 1, _swap: 3, _other_word: 4, _other_number: 3}
_OF_VALUES: dict[Change, float] = {
    _other_operand: 4,
    _insert: 3,
    _bypass: 3,
    _other_word: 2,
    _copy: 1.5,
    _use_again: 1,
    _swap_operands: 0.5,
    _twin: 0.3,
}
