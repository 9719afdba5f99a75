"""Seeded changes to a text input, for any language. Most are invalid, and the baseline sorts those out."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from random import Random

from passgate.analysis.outputs._names import COMMENT, WORD, Names, paragraph, replaced

MAX_BYTES = 256 << 10
_NUMBER = re.compile(r"(?<![\w%@$.])\d{1,9}(?:\.\d+)?")
_SHELLS = (".sh", ".bash", ".zsh", ".mk", ".cmake")
_SCRIPTS = (".py", ".js", ".rb", ".pl", ".lua", ".tcl")
_ACTS = re.compile(
    r"\b(?:shutil|subprocess|system|popen|spawn\w*|exec\w*|rmtree|rmdir|unlink|remove|rename|replace|chmod|kill|"
    r"open|write\w*|save\w*|tofile|dump|socket|requests|urllib)\b"
)

Lines = list[str]
Change = Callable[[Lines, int, Random], None]


def text_to_change(name: str, content: bytes) -> str | None:
    """None if the input is binary or large, or if it is a script that could harm files once its lines are moved."""
    if len(content) > MAX_BYTES or b"\0" in content or name.lower().endswith(_SHELLS):
        return None
    text = content.decode(errors="surrogateescape")
    is_script = name.lower().endswith(_SCRIPTS) or text.startswith("#!")
    return None if is_script and (_ACTS.search(text) or re.match(r"#!.*sh\b", text)) else text


def mutate(text: str, donors: Sequence[str], coin: Random) -> str:
    """`donors` are other inputs, from which lines are spliced in."""
    lines = text.splitlines()
    # Changes to the flow of values mostly keep a program valid, so many of those can be made at once.
    changes = _OF_VALUES if coin.random() < 0.65 else _OF_TEXT
    for _ in range(coin.choice((1, 2, 3, 5, 8) if changes is _OF_VALUES else (1, 1, 1, 2))):
        code = [index for index, line in enumerate(lines) if not COMMENT.match(line)]
        if not code:
            break
        at = coin.choice(code)
        if changes is _OF_TEXT and coin.random() < 0.15:
            _splice(lines, at, coin.choice([*donors, text]).splitlines(), coin)
        else:
            coin.choices([*changes], [*changes.values()])[0](lines, at, coin)
    return "\n".join(lines) + "\n"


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
    return f"{old.rstrip('0123456789')}{coin.randrange(1000, 100_000)}"


def _insert(lines: Lines, at: int, coin: Random) -> None:
    """An operand goes through further statements first. Now and then there are hundreds, for narrow counters."""
    names = Names(lines, at)
    if not (operands := names.operands(at)) or not (statements := names.statements()):
        return
    word, model = coin.choice(operands[-2:]), coin.choice(statements)
    slots, definition = names.operands(model)[-2:], names.definition(model)
    assert definition
    value, added = word[0], []
    other = value if coin.random() < 0.2 else names.another(value, at, coin)
    for _ in range(coin.choices((1, 3, 20, 300), (88, 6, 4, 2))[0]):
        given = coin.sample([value, other][: len(slots)], len(slots))
        line, value = lines[model], _new_name(definition[0], coin)
        changes = [(definition, value), *zip(slots, given, strict=True)]
        for old, new in sorted(changes, key=lambda change: -change[0].start()):
            line = replaced(line, old, new)
        added.append(line)
    lines[at : at + 1] = [*added, replaced(lines[at], word, value)]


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
    sinks = [index for index in paragraph(lines, at) if names.operands(index) and not names.definition(index)]
    if sinks:
        sink = coin.choice(sinks)
        word = names.operands(sink)[-1]
        lines.insert(sink, replaced(lines[sink], word, names.another(word[0], sink, coin)))


def _other_number(lines: Lines, at: int, coin: Random) -> None:
    """Often wherever it stands, since shapes and types must go on agreeing."""
    numbered = [index for index, line in enumerate(lines) if _NUMBER.search(line) and not COMMENT.match(line)]
    if not numbered:
        return
    at = min(numbered, key=lambda index: abs(index - at))
    old = coin.choice(list(_NUMBER.finditer(lines[at])))
    value = int(float(old[0]))
    near = (0, 1, 2, value + 1, max(0, value - 1), value // 2, value * 2, value * 3 + 1, value << coin.randint(2, 10))
    new = str(coin.choice(near)) + ".0" * ("." in old[0])
    if coin.random() < 0.3:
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
}
