"""When a process starts Spark anew."""

from unittest import mock

from window_pipeline.config.data.connections import SparkConnection
from window_pipeline.tables.warehouse import sessions


def test_other_jars_get_new_executors_since_the_old_would_run_the_old_classes(
    monkeypatch, tmp_path
):
    monkeypatch.setattr(sessions, "_sessions", {})
    monkeypatch.setattr(sessions, "_spark", lambda *_: mock.Mock())
    connection = SparkConnection.model_validate({"id": "big"})
    plain, first, again, none, other = (
        sessions.remote_frames(connection, tmp_path, jars).session
        for jars in ((), ("a.jar",), ("a.jar",), (), ("b.jar",))
    )
    assert plain is first is again is none is not other
    first.stop.assert_called_once()
    first._jsparkSession.addArtifact.assert_called_once_with("a.jar")
    other._jsparkSession.addArtifact.assert_called_once_with("b.jar")
