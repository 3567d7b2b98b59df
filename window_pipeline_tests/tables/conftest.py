import sqlite3
from functools import cache, partial

import pytest

from window_pipeline.engines.arrow_frames import ArrowFrames
from window_pipeline_tests.tables.support import Subject, table_of


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    frames = ArrowFrames(tmp_path_factory.mktemp("scratch"))
    yield frames
    frames.close()


@pytest.fixture(scope="session")
def connection_to(tmp_path_factory):
    @cache
    def connection(server):
        password = tmp_path_factory.mktemp("secret") / "password"
        password.write_text(server.password)
        return {
            "id": "db",
            "type": "JdbcTableConnection",
            "url": f"jdbc:{server.url(server.new_database()).replace('tester@', '')}",
            "authMode": {"type": "BasicAuthMode", "user": "tester", "password": f"file:{password}"},
        }

    return connection


@pytest.fixture(params=["DELTA", "ICEBERG", "POSTGRES", "SQLITE", "MARIADB"])
def kind(request):
    return request.param


@pytest.fixture
def new_table(kind, frames, tmp_path, connection_to, request):
    database = None
    if kind in ("POSTGRES", "MYSQL", "MARIADB"):
        database = connection_to(request.getfixturevalue(f"{kind.lower()}_server"))
    elif kind == "SQLITE":
        sqlite3.connect(tmp_path / "lake.db").close()
        database = {"id": "db", "type": "DATABASE", "url": "sqlite:///lake.db"}
    return partial(table_of, kind, frames, tmp_path, database)


@pytest.fixture
def new_files(frames, tmp_path):
    def made(kind, content=None, **keys):
        for name, data in (content or {}).items():
            (path := tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return Subject(frames, tmp_path, {"type": kind, "path": "data", **keys})

    return made
