import pytest

from window_pipeline_tests.channels.files.conftest import on_s3  # noqa: F401
from window_pipeline_tests.tables.support import day
from window_pipeline_tests.tables.test_remote import at

# ruff: noqa: F811


@pytest.mark.parametrize("encryption", ["AES256", "aws:kms"])
def test_every_file_of_a_table_is_encrypted(on_s3, frames, encryption):
    on_s3.keys["serverSideEncryption"] = encryption
    connection = {"id": "lake", "type": "ICEBERG"}
    connection["pathPrefix"] = f"s3a://{on_s3.keys['bucketName']}/lake"
    connection["catalogOptions"] = {"type": "sql", "uri": "sqlite:///catalog.db"}
    keys = {"table": {"name": "teas", "primaryKey": ["id"]}, "partitions": ["shop"], "path": None}
    table = at(on_s3, frames, "ICEBERG", [connection], connectionId="lake", **keys)
    for n in (0, 1):
        table.historize([{"id": 1, "shop": "a b/%", "tea": "ab"[n]}], day(n), f"load {n}")
    assert table.values("tea") == [("a",), ("b",)]
    heads = {key: on_s3.client.head_object(**on_s3.bucket, Key=key) for key in on_s3.files()}
    found = {(key.rpartition(".")[2], heads[key].get("ServerSideEncryption")) for key in heads}
    assert found == {(kind, encryption) for kind in ("parquet", "avro", "json")}
