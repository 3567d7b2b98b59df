import pytest
import sqlalchemy as sa

from window_pipeline.channels.streams.database import Database
from window_pipeline.channels.streams.database_connection import Connector
from window_pipeline.errors import PipelineError


@pytest.mark.parametrize("value", ["4111 x", "4111\nx", 'a"4111\nx'])
def test_a_value_that_does_not_fit_is_not_quoted(postgres_server, tmp_path, monkeypatch, value):
    monkeypatch.setenv("DB_PASSWORD", postgres_server.password)
    keys = {"url": postgres_server.url("postgres"), "credentialRef": "env:DB_PASSWORD"}
    settings = Database.model_validate({"id": "db", "type": "DATABASE", **keys})
    with pytest.raises(PipelineError) as failure, Connector(settings, tmp_path).transaction() as db:
        db.execute(sa.text("SELECT CAST(:value AS numeric)"), {"value": value})
    assert "for type numeric: a value." in str(failure.value)
    assert "4111" not in str(failure.value)
