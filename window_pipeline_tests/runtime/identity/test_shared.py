"""The same on PostgreSQL and S3."""

import shutil
import subprocess

import pytest

from window_pipeline.errors import DamagedStateError, UsageError
from window_pipeline.operations.adopt import adopt
from window_pipeline_tests.harness import CUT_OFF, NEXT_CUT_OFF, NEXT_MORNING, Site, payments
from window_pipeline_tests.operations.test_backup_restore import EVENING, back_up, restore, states
from window_pipeline_tests.runtime.identity.test_copies import begin, copy_of
from window_pipeline_tests.servers.programs import program
from window_pipeline_tests.shared_state import Places, move

SCHEMA = "window_pipeline_ledger"


@pytest.fixture
def site(site, places, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", places.postgres.password)
    site.write("settings.yaml", places.settings)
    move(site)
    return site


def dump(places, *options):
    command = [program("pg_dump"), *options, places.postgres.url(places.database)]
    return subprocess.run(command, check=True, capture_output=True).stdout


def load(places, script):
    command = [program("psql"), "-v", "ON_ERROR_STOP=1", places.postgres.url(places.database)]
    subprocess.run(command, input=script, check=True, capture_output=True)


def test_a_dump_loaded_elsewhere_waits_for_adopt_which_halts_the_original(site, places):
    copy = copy_of(begin(site))
    elsewhere = Places(places.postgres, places.minio, places.postgres.new_database(), places.bucket)
    load(elsewhere, dump(places))
    copy.write("settings.yaml", elsewhere.settings)
    copy.tick(CUT_OFF)
    assert (copy.paid(), copy.kinds(), site.kinds()) == ([], ["COPIED_STATE"], [])
    copy.operate(adopt)
    for one in (copy, site):
        one.tick(CUT_OFF)
    assert (states(copy), copy.paid()) == (["IN_DOUBT"], [])
    assert (site.kinds(), site.paid()) == (["COPIED_STATE"], [])


def test_a_database_that_went_back_in_time_pays_nothing_again(site, places):
    begin(site)
    rows = dump(places, "--data-only", "--disable-triggers")
    site.tick(CUT_OFF)
    site.files()[0].unlink()
    empty_tables(places, but="")
    load(places, rows)
    site.tick(EVENING)
    assert (site.paid(), site.kinds()) == ([], ["COPIED_STATE"])


def empty_tables(places, but="alembic_version"):
    with places.connect() as db:
        tables = db.execute("SELECT tablename FROM pg_tables WHERE schemaname = %s", [SCHEMA])
        db.execute(f"TRUNCATE {', '.join(name for (name,) in tables if name != but)}")


def drop_schema(places):
    with places.connect() as db:
        db.execute(f"DROP SCHEMA {SCHEMA} CASCADE")


@pytest.mark.parametrize("harm", [empty_tables, drop_schema])
def test_an_emptied_schema_beside_a_full_bucket_is_damaged(site, places, harm):
    back_up(site)
    harm(places)
    for attempt in (site.pipeline, lambda: move(site)):
        with pytest.raises(DamagedStateError, match="restore"):
            attempt()
    assert "is damaged" in site.cli("status").stderr
    restore(site, lost=False)
    site.tick(EVENING)
    assert (states(site), site.attention("COPIED_STATE")) == (["IN_DOUBT"], [])


def test_a_colleagues_copy_is_refused_by_environment_or_else_noticed(site, places):
    begin(site).tick(CUT_OFF)
    colleague = copy_of(site)
    shutil.rmtree(colleague.bank)
    colleague.drop("b.csv", payments(1, first=3), modified=NEXT_MORNING)
    colleague.tick(NEXT_MORNING)
    colleague.tick(NEXT_CUT_OFF)
    inbox, bank = sorted((item["message"] for item in site.attention()), reverse=True)
    assert site.kinds() == ["DESTINATION_CHANGED"] * 2
    assert str(site.bank) in bank and str(colleague.bank) in bank
    assert str(site.inbox) in inbox and str(colleague.inbox) in inbox

    site.write("settings.yaml", places.settings | {"environment": "production"})
    site.pipeline()
    with pytest.raises(UsageError, match="belongs to the environment 'production'"):
        colleague.pipeline()


def test_moving_the_state_does_not_make_a_copy_the_original(tmp_path, places):
    copy = copy_of(begin(Site(tmp_path / "local")))
    copy.write("settings.yaml", places.settings)
    move(copy)
    assert copy.kinds() == ["COPIED_STATE"]


def test_a_user_who_is_no_superuser_can_open_the_state(site, places):
    role = f"user_{places.database}"
    with places.connect() as db:
        db.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{places.postgres.password}'")
        db.execute(f"GRANT ALL ON SCHEMA {SCHEMA} TO {role}")
        db.execute(f"GRANT ALL ON ALL TABLES IN SCHEMA {SCHEMA} TO {role}")
    with site.editing("settings.yaml") as settings:
        ledger = settings["state"]["ledger"]
        ledger["url"] = ledger["url"].replace("tester@", f"{role}@")
    assert site.kinds() == []
