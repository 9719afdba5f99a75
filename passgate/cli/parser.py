"""argparse, in the user's language, and with errors like all others."""

import argparse
import os
from functools import partial
from typing import Any, NoReturn

from passgate import language
from passgate.errors import InputError
from passgate.language import phrase, t, translated

_ARGPARSE = (
    phrase("positional arguments"), phrase("options"), phrase("show this help message and exit"),
    phrase("the following arguments are required: %s"), phrase("unrecognized arguments: %s"),
    phrase("argument %(argument_name)s: %(message)s"), phrase("expected one argument"),
    phrase("expected at least one argument"), phrase("ignored explicit argument %r"),
    phrase("invalid %(type)s value: %(value)r"), phrase("invalid choice: %(value)r (choose from %(choices)s)"),
    phrase("not allowed with argument %s"), phrase("one of the arguments %s is required"),
)  # fmt: skip
"""argparse's own words, for the catalogue."""

argparse._ = translated  # type: ignore[attr-defined]  # its name for gettext


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # argparse would ask shutil for the width, which imports lzma and bz2. It also takes Chinese for half as wide.
        columns = (os.isatty(1) and os.get_terminal_size().columns) or 120
        width = columns * 2 // 3 if language.current() == "zh" else columns - 2
        super().__init__(**options, formatter_class=partial(argparse.HelpFormatter, width=width))

    def error(self, message: str) -> NoReturn:
        raise InputError(t("{}\nSee: {} --help", message, self.prog))

    def format_help(self) -> str:
        """Not through argparse, which counts on the length of its own "usage: "."""
        return super().format_help().replace("usage:", t("usage:"), 1)
