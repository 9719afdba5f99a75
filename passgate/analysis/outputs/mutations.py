"""Seeded changes to a text input, for any language. Most are invalid, and the baseline sorts those out."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from random import Random

MAX_BYTES = 256 << 10
_WORD = re.compile(r"[%@$]?\w+(?:\.\d+)?")
_NUMBER = re.compile(r"(?<![\w%@$.])\d{1,9}(?:\.\d+)?")
_COMMENT = re.compile(r"\s*(?:$|#(?:\s|$)|//|;)")
_SHELLS = (".sh", ".bash", ".zsh", ".mk", ".cmake")
_SCRIPTS = (".py", ".js", ".rb", ".pl", ".lua", ".tcl")
_ACTS = re.compile(
    r"\b(?:shutil|subprocess|system|popen|spawn\w*|exec\w*|rmtree|rmdir|unlink|remove|rename|replace|chmod|kill|"
    r"open|write\w*|save\w*|tofile|dump|socket|requests|urllib)\b"
)

Lines = list[str]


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
    for _ in range(coin.choice((1, 1, 1, 2, 2, 3))):
        code = [index for index, line in enumerate(lines) if not _COMMENT.match(line)]
        if not code:
            break
        at = coin.choice(code)
        change = coin.choices([*_CHANGES, None], [*_CHANGES.values(), 1])[0]
        if change:
            change(lines, at, coin)
        elif donor := coin.choice([*donors, text]).splitlines():
            start = coin.randrange(len(donor))
            lines[at:at] = (
                _paragraph(donor, start) if coin.random() < 0.5 else donor[start : start + coin.randint(1, 4)]
            )
    return "\n".join(lines) + "\n"


def _paragraph(lines: Lines, at: int) -> Lines:
    start = next((index for index in range(at, 0, -1) if not lines[index - 1].strip()), 0)
    end = next((index for index in range(at, len(lines)) if not lines[index].strip()), len(lines))
    return [*lines[start:end], ""]


def _drop(lines: Lines, at: int, coin: Random) -> None:
    del lines[at : at + coin.choice((1, 1, 1, 2, 4))]


def _double(lines: Lines, at: int, coin: Random) -> None:
    lines[at:at] = lines[at : at + coin.choice((1, 1, 2, 4))]


def _double_paragraph(lines: Lines, at: int, _: Random) -> None:
    lines += ["", *_paragraph(lines, at)]


def _swap(lines: Lines, at: int, coin: Random) -> None:
    other = min(len(lines) - 1, at + coin.choice((1, 1, 2, 5)))
    lines[at], lines[other] = lines[other], lines[at]


def _replace(line: str, word: re.Match[str], new: str) -> str:
    return line[: word.start()] + new + line[word.end() :]


def _first_met_in(lines: Lines, at: int) -> list[re.Match[str]]:
    """The line's words that the paragraph has not had before: most likely, those that it defines."""
    start = next((index for index in range(at, 0, -1) if not lines[index - 1].strip()), 0)
    earlier = {word for line in lines[start:at] for word in _WORD.findall(line)}
    return [word for word in _WORD.finditer(lines[at]) if word[0] not in earlier and not word[0][0].isdigit()]


def _copy_under_new_name(lines: Lines, at: int, coin: Random) -> None:
    """Doubling a definition is an error in most languages. Later lines may use the copy, or other copies."""
    if not (words := _first_met_in(lines, at)):
        return
    word = words[0] if coin.random() < 0.7 else coin.choice(words)
    names = [f"{word[0]}{coin.randrange(1000)}" for _ in range(coin.choice((1, 1, 1, 2, 5)))]
    lines[at + 1 : at + 1] = [_replace(lines[at], word, name) for name in names]
    later = range(at + 1 + len(names), min(len(lines), at + 40))
    uses = [index for index in later if word[0] in _WORD.findall(lines[index])]
    for name in names if uses and coin.random() < 0.8 else ():
        index = coin.choice(uses)
        if same := [each for each in _WORD.finditer(lines[index]) if each[0] == word[0]]:
            lines[index] = _replace(lines[index], coin.choice(same), name)


def _other_name(lines: Lines, at: int, coin: Random) -> None:
    """An operand becomes another value: one of the same line, or one that is named shortly before."""
    words = list(_WORD.finditer(lines[at]))
    if len(words) > 1:
        near = [
            word for line in lines[max(0, at - coin.choice((0, 2, 6, 20))) : at + 1] for word in _WORD.findall(line)
        ]
        starts = Counter(found[0] for line in lines if (found := _WORD.search(line)))
        names = [word for word in near if not word[0].isdigit() and starts[word] < 3]
        word = words[-1] if coin.random() < 0.5 else coin.choice(words[1:])
        lines[at] = _replace(lines[at], word, coin.choice(names or near))


def _other_word(lines: Lines, at: int, coin: Random) -> None:
    """A word becomes one that stands in the same place in a line of as many words, such as another operation."""
    if words := list(_WORD.finditer(lines[at])):
        alike: dict[int, list[list[str]]] = defaultdict(list)
        for line in lines:
            found = _WORD.findall(line)
            alike[len(found)].append(found)
        place = coin.randrange(len(words))
        lines[at] = _replace(lines[at], words[place], coin.choice(alike[len(words)])[place])


def _swap_words(lines: Lines, at: int, _: Random) -> None:
    if len(words := list(_WORD.finditer(lines[at]))) > 2:
        lines[at] = _replace(_replace(lines[at], words[-1], words[-2][0]), words[-2], words[-1][0])


def _other_number(lines: Lines, at: int, coin: Random) -> None:
    """Often wherever it stands, since shapes and types must go on agreeing."""
    numbered = [index for index, line in enumerate(lines) if _NUMBER.search(line) and not _COMMENT.match(line)]
    if not numbered:
        return
    at = min(numbered, key=lambda index: abs(index - at))
    old = coin.choice(list(_NUMBER.finditer(lines[at])))
    value = int(float(old[0]))
    near = (0, 1, 2, value + 1, max(0, value - 1), value // 2, value * 2, value * 3 + 1, value << coin.randint(2, 10))
    new = str(coin.choice(near)) + ".0" * ("." in old[0])
    if coin.random() < 0.3:
        lines[at] = _replace(lines[at], old, new)
    else:
        lines[:] = [_NUMBER.sub(lambda each: new if each[0] == old[0] else each[0], line) for line in lines]


_CHANGES: dict[Callable[[Lines, int, Random], None], float] = {
    _drop: 1.5,
    _double: 1,
    _double_paragraph: 0.5,
    _swap: 1.5,
    _copy_under_new_name: 3,
    _other_name: 4,
    _other_word: 2,
    _swap_words: 1,
    _other_number: 2,
}
