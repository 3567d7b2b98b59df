"""Work that each test would repeat with the same result, or that no test could notice.

A process that a test starts has none of these shortcuts.
"""

import sqlite3
from contextlib import suppress
from functools import cache

import sqlalchemy as sa
from alembic.script import ScriptDirectory

from window_pipeline.ledger import migrations, sqlite


def install(patch):
    _read_migration_scripts_once(patch)
    _migrate_an_empty_ledger_once(patch)
    _compile_the_ledgers_sql_once(patch)
    _flush_no_database(patch)


def _read_migration_scripts_once(patch):
    """Dagster has Alembic load its sixty scripts anew for each instance, and for each run."""
    read, known = ScriptDirectory.from_config, {}

    def from_config(config):
        folder = config.get_main_option("script_location")
        if folder not in known:
            known[folder] = read(config)
        return known[folder]

    patch.setattr(ScriptDirectory, "from_config", staticmethod(from_config))


def _migrate_an_empty_ledger_once(patch):
    """A new SQLite ledger is a copy of one that the migrations built. Others are migrated."""
    migrate = migrations.migrate

    @cache
    def statements():
        with sa.create_engine("sqlite://").begin() as db:
            migrate(db)
            _begin, *dump, _commit = db.connection.driver_connection.iterdump()
        return dump

    def migrate_or_copy(db):
        if db.dialect.name != "sqlite" or sa.inspect(db).get_table_names():
            migrate(db)
            return
        for statement in statements():
            db.exec_driver_sql(statement)

    patch.setattr(migrations, "migrate", migrate_or_copy)


class _CompiledSql(dict):
    """SQLAlchemy's keys begin with an engine's own dialect object. Without it, engines share."""

    def get(self, key):
        return super().get(key[1:])

    def __setitem__(self, key, compiled):
        super().__setitem__(key[1:], compiled)


def _compile_the_ledgers_sql_once(patch):
    """Each test has a ledger of its own, and so a new engine that has compiled nothing yet."""
    shared = {"compiled_cache": _CompiledSql()}

    def create_engine(url, **options):
        return sa.create_engine(url, execution_options=shared, **options)

    patch.setattr(sqlite, "create_engine", create_engine)


def _flush_no_database(patch):
    """Only a power cut could tell, and those are tested on processes of their own."""
    connect, configure = sqlite3.dbapi2.connect, sqlite._configure

    def unflushed(connection):
        # A damaged file must fail where it would have.
        with suppress(sqlite3.DatabaseError):
            connection.execute("PRAGMA synchronous = OFF")
        return connection

    def configure_unflushed(connection, record):
        configure(connection, record)
        unflushed(connection)

    patch.setattr(sqlite3.dbapi2, "connect", lambda *a, **k: unflushed(connect(*a, **k)))
    patch.setattr(sqlite, "_configure", configure_unflushed)
