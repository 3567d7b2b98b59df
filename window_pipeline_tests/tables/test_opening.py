import subprocess
import sys

import pytest

from window_pipeline.errors import NotFoundError, UsageError
from window_pipeline.tables import opening
from window_pipeline.tables.opening import check_data_object, open_dataset
from window_pipeline.tables.schemas import declared_columns
from window_pipeline_tests.tables.support import project_of

TABLE = {"table": {"name": "teas", "primaryKey": ["id"]}}
CONNECTIONS = [
    {"id": "disk", "type": "FILE", "pathPrefix": "file:///srv"},
    {"id": "lake", "type": "DELTA", "pathPrefix": "${LAKE}/tables"},
    {"id": "derby", "type": "DATABASE", "url": "jdbc:derby:teas"},
]
BUCKET = {"id": "s3", "type": "S3", "bucketName": "teas"}


def project(root, keys):
    return project_of(root, [{"id": "teas", **keys}], CONNECTIONS, [BUCKET])


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ({"type": "CSV", "path": "a", "connectionId": "disc"}, "'disk'"),
        ({"type": "CSV", "path": "a", "connectionId": "derby"}, "wrong type"),
        ({"type": "SFTP", "path": "a", "connectionId": "disk"}, "wrong type"),
        ({"type": "CSV", "path": "s3a://other/a"}, "no S3 integrations serve"),
        ({"type": "CSV", "path": "ftp://host/a"}, "cannot start with ftp://"),
        ({"type": "RAW", "path": "a", "partitionLayout": "%day%/"}, "must name each"),
        ({"type": "DELTA", **TABLE}, "no place"),
        ({"type": "DELTA", "path": "a", "postWriteSql": "VACUUM", **TABLE}, "only a DATABASE"),
        ({"type": "DELTA", "path": "a", "schema": "tea STRING", **TABLE}, "no column 'id'"),
        ({"type": "ICEBERG", "connectionId": "s3", **TABLE}, "needs a catalog"),
        ({"type": "DATABASE", "connectionId": "derby", **TABLE}, "derby is not supported"),
        ({"type": "WEBSERVICE", "url": "teas"}, "whole address"),
        (
            {"type": "CSV", "path": "a", "expectations": [{"type": "UNIQUE_KEY", "name": "k"}]},
            "no key",
        ),
    ],
)
def test_faults_are_found_without_connecting(tmp_path, keys, fault):
    (found,) = check_data_object(project(tmp_path, keys), "teas")
    assert fault in found


@pytest.mark.parametrize(
    ("keys", "location"),
    [
        ({"type": "RAW", "path": "in/", "connectionId": "disk"}, "/srv/in"),
        ({"type": "RAW", "path": "s3a://teas/in"}, "s3://teas/in"),
        ({"type": "DELTA", "connectionId": "lake", **TABLE}, "s3://teas/tables/teas"),
    ],
)
def test_locations(tmp_path, monkeypatch, keys, location):
    loaded = project(tmp_path, keys)
    assert not list(check_data_object(loaded, "teas"))
    monkeypatch.setenv("LAKE", "s3://teas")
    assert open_dataset(loaded, "teas").location == location
    with pytest.raises(NotFoundError, match="'teas'"):
        open_dataset(loaded, "tea")


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "find_spec", lambda name: None)
    loaded = project(tmp_path, {"type": "ICEBERG", "path": "a", **TABLE})
    assert "window-pipeline[iceberg]" in next(check_data_object(loaded, "teas"))
    with pytest.raises(UsageError, match="pyiceberg is missing"):
        open_dataset(loaded, "teas")


def test_declared_columns_are_those_that_are_read(new_files):
    keys = {"partitions": ["shop"], "filenameColumn": "file"}
    subject = new_files("JSON", schema="id long, lots array<struct<n: numeric(5, 2)>>", **keys)
    columns = declared_columns(subject.dataset.settings)
    assert columns[:2] == [("id", "bigint"), ("lots", "array<struct<n:decimal(5,2)>>")]
    assert [name for name, _ in columns] == subject.table().schema.names
    assert declared_columns(new_files("CSV", **keys).dataset.settings) == []


def test_checking_loads_no_client():
    code = (
        "import sys, window_pipeline.tables.opening, window_pipeline.tables.write.save;"
        "print(*{'pyarrow', 'duckdb', 'sqlalchemy', 'deltalake', 'httpx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).split() == []
