"""The journal: the one record of a run, in JSON Lines.

It must survive a kill at any moment, so it is only ever appended to, and a line counts once its newline is there.
It must show tampering, so each line ends in a hash of the previous line's hash and its own bytes. Hashing the bytes,
and not a canonical form of their meaning, lets a reader check the chain without encoding anything again.
It must hold no secret, so each line is masked before it is hashed.
"""

from __future__ import annotations

import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any

from passgate._util import translations
from passgate.engine.store.secrecy import entry_without_secrets
from passgate.errors import InputError
from passgate.language import t
from passgate.masking import store

FORMAT = 1
Entry = dict[str, Any]

_TAIL = len(b',"hash":""}') + 64


def _seal(previous: str, body: bytes) -> bytes:
    return b',"hash":"%s"}' % hashlib.sha256(previous.encode() + body).hexdigest().encode()


def _line(previous: str, entry: Entry) -> bytes:
    body = json.dumps(entry, allow_nan=False, separators=(",", ":")).encode()[:-1]
    return body + _seal(previous, body) + b"\n"


def chained(entries: list[Entry]) -> tuple[bytes, str]:
    """A whole journal of these entries, with their hashes worked out again; and the last hash."""
    lines, previous = [], ""
    for entry in entries:
        lines.append(_line(previous, {key: value for key, value in entry.items() if key != "hash"}))
        previous = json.loads(lines[-1])["hash"]
    return b"".join(lines), previous


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries: list[Entry] = []
        self._lines: list[bytes] = []
        self.damaged_line: int | None = None
        """The first whole line that breaks the chain. `entries` stops before it."""
        self._end = 0
        self._draft: Path | None = None
        if path.exists():
            self._read()

    def _read(self) -> None:
        *lines, _torn = self.path.read_bytes().split(b"\n")
        for number, line in enumerate(lines, 1):
            if line[-_TAIL:] != _seal(self._head, line[:-_TAIL]):
                # After a power cut, a last line can have its end on disk and a hole of zeros before it.
                self.damaged_line = None if number == len(lines) and b"\0" in line else number
                break
            self._take(line + b"\n")
        if self.entries and self.entries[0]["format"] > FORMAT:
            problem = t("written in format {}, and this passgate reads up to {}", self.entries[0]["format"], FORMAT)
            raise InputError(t("{}: {}. Upgrade passgate.", self.path, problem))

    def _take(self, line: bytes) -> None:
        entry = json.loads(line)
        self.entries.append(translations.applied(store.restored(entry) if store.MARK.encode() in line else entry))
        self._lines.append(line)
        self._end += len(line)

    @property
    def written(self) -> list[Entry]:
        """The entries as on disk, with references to the secrets of settings. Only these may be passed on."""
        return [json.loads(line) for line in self._lines]

    @property
    def _head(self) -> str:
        return self.entries[-1]["hash"] if self.entries else ""

    def append(self, kind: str, /, **fields: Any) -> Entry:
        """Add a line, over any torn one. Only the holder of the run's lock may."""
        assert self.damaged_line is None
        entry = {"seq": len(self.entries) + 1, "time": round(time.time(), 3), "kind": kind, **fields}
        line = _line(self._head, translations.added(entry_without_secrets(entry)))
        with os.fdopen(os.open(self._draft or self.path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            file.truncate(self._end)
            file.seek(self._end)
            file.write(line)
            file.flush()
            os.fdatasync(file)
        if self._draft:
            self._draft.replace(self.path)
            self._draft = None
        self._take(line)
        return self.entries[-1]

    def set_damage_aside(self) -> Path:
        """Keep a copy of the damaged file; the next line goes after the last sound one."""
        kept = self.path.with_name(f"journal.damaged-{time.time_ns()}.jsonl")
        kept.write_bytes(self.path.read_bytes())
        # The damage goes only together with that line, or a kill in between would leave a journal that looks sound.
        self._draft = self.path.with_name(".journal.draft")
        self._draft.write_bytes(kept.read_bytes())
        self.damaged_line = None
        return kept
