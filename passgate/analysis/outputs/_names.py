"""Which words of a text are the names of values, guessed with no knowledge of its language."""

from __future__ import annotations

import re
from collections import defaultdict
from random import Random

WORD = re.compile(r"[%@$]?\w+(?:\.\d+)?")
COMMENT = re.compile(r"\s*(?:$|#(?:\s|$)|//|;)")
_FURTHEST = 400


def paragraph(lines: list[str], at: int) -> range:
    """The lines between the empty ones around this one, which most often are one function."""
    start = next((index for index in range(at, 0, -1) if not lines[index - 1].strip()), 0)
    return range(start, next((index for index in range(at, len(lines)) if not lines[index].strip()), len(lines)))


def replaced(line: str, word: re.Match[str], new: str) -> str:
    return line[: word.start()] + new + line[word.end() :]


class Names:
    """A keyword keeps its place in the line. A name moves: it is defined in one place, and used in others."""

    def __init__(self, lines: list[str], at: int) -> None:
        self._lines, whole = lines, paragraph(lines, at)
        span = range(max(whole.start, at - _FURTHEST), min(whole.stop, at + _FURTHEST))
        self._words = {index: WORD.findall(lines[index]) for index in span if not COMMENT.match(lines[index])}
        places: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
        for index, words in self._words.items():
            for column, word in enumerate(words):
                places[word].append((index, column, len(words)))
        self.defined_in = {
            word: next((index for index, column, _ in seen if column == 0), seen[0][0])
            for word, seen in places.items()
            if not word[0].isdigit() and (word[0] in "%@$" or len({place[1:] for place in seen}) > 1)
            if sum(column == 0 for _, column, _ in seen) < 2 and not all(place[1] == seen[0][1] > 1 for place in seen)
        }

    def definition(self, at: int) -> re.Match[str] | None:
        return next((word for word in WORD.finditer(self._lines[at]) if self.defined_in.get(word[0]) == at), None)

    def operands(self, at: int) -> list[re.Match[str]]:
        return [word for word in WORD.finditer(self._lines[at]) if self.defined_in.get(word[0], at) != at]

    def uses(self, name: str) -> list[int]:
        return [index for index, words in self._words.items() if name in words and index > self.defined_in[name]]

    def statements(self) -> list[int]:
        """The lines that define one name from others."""
        return [index for index in self._words if self.definition(index) and self.operands(index)]

    def sources(self) -> list[str]:
        """The names that are defined from no other, such as inputs."""
        return [name for name, index in self.defined_in.items() if not self.operands(index)]

    def sinks(self) -> list[int]:
        """The lines that use names and define none, such as stores."""
        return [index for index in self._words if self.operands(index) and not self.definition(index)]

    def another(self, old: str, before: int, coin: Random) -> str:
        """A name that is defined before that line. Half the time it is defined much as the old one is, for its type."""
        earlier = [name for name, index in self.defined_in.items() if index < before]
        if not earlier:
            return old
        earlier.sort(key=self.defined_in.__getitem__)
        some = coin.choices(earlier[-coin.choice((2, 5, 20, len(earlier))) :], k=coin.choice((1, 6)))
        like = set(self._words[self.defined_in[old]])
        return max(some, key=lambda name: (name != old) * len(like.intersection(self._words[self.defined_in[name]])))
