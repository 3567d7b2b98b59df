"""Work that each test would repeat with the same result, done once in each test process.

Together these take about a third off a test that runs a window. A process that a test starts
has none of them.
"""

from functools import cache

import sqlalchemy as sa
from alembic.script import ScriptDirectory

from window_pipeline.ledger import migrations, sqlite


def install(patch):
    _read_migration_scripts_once(patch)
    _migrate_an_empty_ledger_once(patch)
    _compile_the_ledgers_sql_once(patch)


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
