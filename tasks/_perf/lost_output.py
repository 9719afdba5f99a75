"""Seeing from a workload's command alone that its result does not reach the standard output.

A wrong "yes" refuses honest work, and a wrong "no" costs only one build. So all that is in doubt is "no".
"""

from __future__ import annotations

import re
import shlex
from itertools import pairwise
from pathlib import PurePath

from passgate.task import Command

_DROPS = re.compile(r"--?(disable-output|fsyntax-only|filetype=null)|-o/dev/null")
_SENDS = re.compile(r"(-o|--out(put(-file)?)?|&?>>?)[ =](?!-|{{[^/]*$|/proc/|/dev/(?!null))[^=]*[./][^=]*")
_PRINTS = re.compile(r"-.*(print|dump|show|list|verbose|checksum|stdout).*")
_SILENT = ("cd", "set", "export", "mkdir", "rm", "cp", "mv", "true", "ulimit")


def loses_result(command: Command, args: list[str]) -> str | None:
    """The words that drop the result or send it elsewhere, if nothing else in the command could print one."""
    if isinstance(command, list):
        words = [word for item in command for word in (args if re.fullmatch(r"{{\s*args\s*}}", item) else [item])]
        is_shell = len(words) > 2 and PurePath(words[0]).name in ("sh", "bash") and re.fullmatch(r"-\w*c", words[1])
        return loses_result(words[2], words[4:]) if is_shell else _in_words(words)
    if re.search(r"[(`]|<<", command):
        return None
    line = re.sub(r"(?m)\\\n|^\s*#.*|(?<!\S)2>>?&? *[^\s;|&]+", " ", command)  # less comments and stderr's way
    lexer = shlex.shlex(line.replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word in ("|", ";", "&", "&&", "||"):  # what goes into a pipe is not printed
                commands[len(commands) - (word == "|") :] = [[]]
            else:
                commands[-1] += args if word in ("$@", "$*") else [word]
    except ValueError:  # a quote is left open
        return None
    found = [_in_words(words) for words in commands if words and words[0] not in _SILENT]
    return found[-1] if found and all(found) else None


def _in_words(words: list[str]) -> str | None:
    candidates = [*words, *map(" ".join, pairwise(words))]
    if any(map(_PRINTS.fullmatch, words)):  # then only a redirection is sure
        candidates = [each for each in candidates if each.lstrip("&").startswith(">")]
    return next((each for each in candidates if _DROPS.fullmatch(each) or _SENDS.fullmatch(each)), None)
