"""Spark reads and writes PostgreSQL by itself, with the results that the Arrow path gives."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from window_pipeline.config.data.connections import Connection
from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.tables.base import Selection
from window_pipeline.tables.warehouse import sessions
from window_pipeline_tests.servers import programs, spark
from window_pipeline_tests.tables.support import table_of

pytestmark = pytest.mark.xdist_group("spark")

COLUMNS = """(id bigint, "Shop's name" varchar(9), amount numeric(12, 2), day date, at timestamptz,
              local timestamp, tag uuid, raw bytea, small smallint)"""
TAG = "00000000-0000-0000-0000-00000000000a"
ROW = {
    "id": 1,
    "Shop's name": "Zoë's\t\\",
    "amount": Decimal("-0.10"),
    "day": date(1582, 10, 10),
    "at": datetime(2026, 3, 29, 1, 30, 0, 1, UTC),
    "local": datetime(2026, 3, 29, 2, 30),
    "tag": TAG,
    "raw": b"\0\xff",
    "small": 7,
}


@pytest.fixture
def frames(local_spark, tmp_path):
    if not spark.JDBC_JAR.exists():
        programs.missing("libpostgresql-jdbc-java (see .ci/install-servers)")
    connection = Connection.model_validate({"id": "big", **local_spark})
    with closing(sessions.remote_frames(connection, tmp_path)) as frames:
        yield frames


def test_rows_cross_jdbc_unchanged_and_land_once(frames, postgres_server, tmp_path):
    name = postgres_server.new_database()
    (tmp_path / "password").write_text(postgres_server.password)
    login = {"type": "BASIC", "user": "tester", "password": "file:password"}
    database = {"id": "db", "type": "DATABASE", "url": postgres_server.url(name), "authMode": login}
    table = table_of(
        "POSTGRES", frames, tmp_path, database, table={"name": "pay"}, partitions=["id"]
    )

    def run(statement):
        with postgres_server.connect(name) as db:
            cursor = db.execute(statement)
            return cursor.description and cursor.fetchall()

    def by_jdbc():
        # With no parts, only a connector can give rows.
        source = replace(table.dataset.source(Selection()), parts=())
        return sorted(frames.collect(frames.scan(source)).to_pylist(), key=lambda row: row["id"])

    def rows(*some):
        return pa.Table.from_pylist(list(some), table.dataset.source(Selection()).schema)

    run(f"CREATE TABLE pay {COLUMNS}; INSERT INTO pay (id, small) VALUES (1, 0), (3, NULL)")
    empty = dict.fromkeys(ROW)
    assert table.save(rows(ROW, empty | {"id": 2}))["rows_by_jdbc"] == 2
    assert by_jdbc() == [ROW, empty | {"id": 2}, empty | {"id": 3}]

    with pytest.MonkeyPatch.context() as patch, pytest.raises(TransientError, match="sent 2 rows"):
        once = frames.append
        patch.setattr(frames, "append", lambda *given: [once(*given), once(*given)])
        table.save(rows(ROW), "APPEND")
    with pytest.raises(PipelineError, match="too long"):
        table.save(rows(ROW | {"Shop's name": "ten letters"}), "APPEND")
    assert run("SELECT count(*) FROM pay") == [(3,)]
    assert run("SELECT * FROM pg_tables WHERE tablename LIKE 'wp_stage%'") == []

    run("UPDATE pay SET day = '2020-01-01 BC'")
    with pytest.raises(PipelineError, match="failed on a value"):
        by_jdbc()
    run("ALTER TABLE pay ADD exact numeric")
    assert table.dataset.source(Selection()).native is None
    assert not frames.has_driver("org.example.Driver")
