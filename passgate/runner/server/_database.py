"""Brings the embedded server's SQLite file to a usable state. It holds only history, so a bad one is set aside."""

from __future__ import annotations

import sqlite3
import zlib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

_SUFFIXES = ("", "-wal", "-shm", "-journal")


def is_damage(error: BaseException | None) -> bool:
    """Whether the file itself is at fault, unlike with a full disk or a busy lock."""
    error = getattr(error, "orig", error)  # SQLAlchemy wraps the driver's errors
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def prepare(path: Path, prefect_version: str, migrate: Callable[[], None]) -> None:
    """Migrate unless this version of Prefect has done so: merely loading the migrations takes a second."""
    wanted = zlib.crc32(prefect_version.encode()) >> 1
    stamp = _stamp(path)
    if stamp == wanted:
        return
    if not stamp:
        set_aside(path)
    try:
        migrate()
    except Exception as error:
        if type(error).__module__.startswith("alembic."):  # a newer Prefect made it
            set_aside(path)
        raise
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA user_version = {wanted}")


def set_aside(path: Path) -> None:
    for suffix in _SUFFIXES:
        part, aside = Path(f"{path}{suffix}"), Path(f"{path}.unusable{suffix}")
        if part.exists():
            part.replace(aside)


def _stamp(path: Path) -> int:
    """Zero for a file that is absent, damaged, or whose first migration never finished."""
    if not path.exists():
        return 0
    try:
        with closing(sqlite3.connect(path)) as database:
            if database.execute("PRAGMA quick_check(1)").fetchone() == ("ok",):
                return int(database.execute("PRAGMA user_version").fetchone()[0])
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
    return 0
