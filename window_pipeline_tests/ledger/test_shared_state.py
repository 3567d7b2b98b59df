"""What can go wrong only when the state is across a network."""

import time

import pytest

from window_pipeline.config.problems import ConfigError
from window_pipeline.errors import PipelineError, TransientError, UsageError
from window_pipeline.ledger import counters, postgres, schema
from window_pipeline.ledger.blobs.disk import BlobChangedError, BlobMissingError
from window_pipeline.project.load import load_project
from window_pipeline.runtime.state_location import locate_state
from window_pipeline_tests.servers.proxy import Proxy
from window_pipeline_tests.shared_state import KEYS, PASSWORD, move


@pytest.fixture
def state(site, places):
    site.write("settings.yaml", places.settings)
    move(site)
    return site.pipeline().state


def put(store, content):
    with store.scratch() as folder:
        (folder / "file").write_bytes(content)
        return store.put(folder / "file", "window", "out")


def test_a_stalled_writer_is_cut_off_and_commits_nothing(state, monkeypatch):
    monkeypatch.setattr(postgres, "STALL_SECONDS", 0.5)
    with pytest.raises(TransientError), state.ledger.write() as stalled:
        counters.advance(stalled, "trace", 5)
        monkeypatch.setattr(postgres, "STALL_SECONDS", 20)
        with state.ledger.write() as other:
            assert counters.advance(other, "trace", 1) == 0
    with state.ledger.write() as db:
        assert counters.advance(db, "trace", 0) == 1


def test_an_outage_is_transient_and_work_goes_on_after_it(site, places, state):
    proxy, settings = Proxy(), places.settings
    port = proxy.route(places.postgres.port)
    settings["state"]["ledger"]["url"] = places.postgres.url(places.database, port)
    site.write("settings.yaml", settings)
    ledger = site.pipeline().ledger
    with pytest.raises(TransientError), ledger.write() as db:
        counters.advance(db, "trace", 5)
        proxy.is_down = True
    with pytest.raises(TransientError, match="Check the server"):
        ledger.revision()
    proxy.is_down = False
    with ledger.write() as db:
        assert counters.advance(db, "trace", 1) == 0
    proxy.close()


def test_text_with_a_nul_can_be_stored(state):
    with state.ledger.write() as db:
        db.execute(schema.plans.insert().values(digest="a", body="bad\0line"))
        assert db.execute(schema.plans.select()).one().body == "bad\ufffdline"


def test_a_stored_file_that_changed_or_went_is_refused(state, places):
    blob = put(state.store, b"pay")
    assert state.store.content(blob) == b"pay"
    assert [(found.key, found.size) for found in state.store.stored()] == [
        (blob.key, blob.packed_size)
    ]
    places.minio.client.put_object(Bucket=places.bucket, Key=f"segments/{blob.key}", Body=b"pax")
    with pytest.raises(BlobChangedError):
        state.store.verified_path(blob)
    state.store.delete(blob.key)
    with pytest.raises(BlobMissingError):
        state.store.verified_path(blob)


def test_wrong_secrets_are_not_retried_or_shown(site, places, monkeypatch):
    secret = f"wrong-{time.time_ns()}"
    monkeypatch.setenv(PASSWORD, secret)
    monkeypatch.setenv(KEYS, f"testkey:{secret}")
    site.write("settings.yaml", places.settings)
    state = locate_state(load_project(site.root))
    for use, key in ((state.ledger.revision, "ledger"), (lambda: put(state.store, b""), "files")):
        with pytest.raises(PipelineError, match=f"Check `state.{key}`") as refusal:
            use()
        assert not isinstance(refusal.value, TransientError)
        assert secret not in str(refusal.value)


@pytest.mark.parametrize(
    "url", ["postgresql://me:hunter2@127.0.0.1/db", "postgresql://me@127.0.0.1/db?password=hunter2"]
)
def test_a_password_in_the_settings_is_refused_and_not_repeated(site, url):
    site.write("settings.yaml", {"state": {"ledger": {"url": url}, "files": {"bucketName": "b"}}})
    with pytest.raises(ConfigError, match=r"settings.yaml:3: .*holds a password") as refusal:
        load_project(site.root)
    assert "hunter2" not in str(refusal.value)


def test_a_host_never_starts_a_shared_ledger_by_itself(site, places):
    site.write("settings.yaml", places.settings)
    with pytest.raises(UsageError, match="There is no ledger at"):
        site.pipeline()
