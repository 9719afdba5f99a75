import sqlite3
from contextlib import closing

import pytest
from alembic.util import CommandError

from passgate.runner.server._database import prepare


class Database:
    def __init__(self, path):
        self.path, self.migrations = path, 0

    def prepare(self, version="3.9.8"):
        prepare(self.path, version, self.migrate)

    def migrate(self):
        self.migrations += 1
        self.sql("CREATE TABLE IF NOT EXISTS history (text)")

    def sql(self, statement):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as connection:
            return connection.execute(statement).fetchall()


@pytest.fixture
def database(tmp_path):
    database = Database(tmp_path / "prefect.db")
    database.prepare()
    database.sql("INSERT INTO history VALUES ('kept')")
    return database


def test_only_another_version_migrates_again_and_history_stays(database):
    database.prepare()
    assert database.migrations == 1
    database.prepare("3.10.0")
    assert database.migrations == 2
    assert database.sql("SELECT * FROM history") == [("kept",)]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database" * 500,
        lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
        lambda data: data[:2000],
        lambda data: b"",
        lambda data: data[:60] + bytes(4) + data[64:],
    ],
    ids=["overwritten", "bad page", "cut", "empty", "first migration unfinished"],
)
def test_a_bad_file_is_set_aside(database, damage):
    damaged = damage(database.path.read_bytes())
    database.path.write_bytes(damaged)
    database.prepare()
    assert database.sql("SELECT * FROM history") == []
    assert database.path.with_suffix(".db.unusable").read_bytes() == damaged


@pytest.mark.parametrize(("error", "kept"), [(CommandError("unknown revision"), False), (OSError("disk full"), True)])
def test_a_failed_migration_costs_the_history_only_if_the_file_is_too_new(database, error, kept):
    def fail():
        raise error

    with pytest.raises(type(error)):
        prepare(database.path, "3.9.0", fail)
    assert database.path.exists() == kept
