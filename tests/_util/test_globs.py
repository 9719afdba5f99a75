import fnmatch
import subprocess
from itertools import product

import pytest

from passgate._util.globs import matcher
from passgate.engine.source.scope import Scope

NAMES = ["a.c", "b.h", "_.c", "src/a.c", "src/deep/b.h", "src/-.c", "lib/src/a.c", "logs/a", "a/logs", "new\nline/a.c"]


@pytest.mark.parametrize(
    "glob",
    ["*.c", "/*.c", "src", "src/*.c", "src/**/*.[ch]", "**/a.c", "logs/", "[!a].?", "[^a-b].c", "[_-].c", "src[!x]a.c"],
)
def test_a_glob_matches_what_git_would_ignore(project, glob):
    project.write(".gitignore", glob)
    command = ["git", "check-ignore", "-z", "--stdin"]
    ignored = subprocess.run(command, cwd=project.root, input="\0".join(NAMES), capture_output=True, text=True).stdout
    assert list(filter(matcher([glob]).search, NAMES)) == ignored.split("\0")[:-1]


def test_stars_match_as_fnmatch_does_and_many_cost_little():
    words = ["".join(letters) for size in range(1, 5) for letters in product("ab", repeat=size)]
    for glob in filter(lambda glob: "**" not in glob, map("".join, product("ab*?", repeat=4))):
        assert list(filter(matcher([glob]).search, words)) == fnmatch.filter(words, glob), glob
    assert not matcher(["*a" * 30 + "b", "**/" * 30 + "b"]).search("a/" * 60 + "a" * 200)


def test_a_wildcard_stands_for_a_character_and_not_a_byte():
    names = [name.encode() for name in ("甲.log", "甲乙.log", "丙.txt", "丁.txt")]
    assert Scope(generated=["?.log", "[丙].txt"]).select(names) == [names[1], names[3]]
