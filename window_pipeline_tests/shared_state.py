"""Puts a project's state on the tests' own PostgreSQL and MinIO."""

from dataclasses import dataclass

from window_pipeline.operations import move_state
from window_pipeline.project.load import load_project
from window_pipeline_tests.servers.minio import ACCESS_KEY, Minio
from window_pipeline_tests.servers.postgres import Postgres

PASSWORD = "TEST_LEDGER_PASSWORD"
KEYS = "TEST_BUCKET_KEYS"


@dataclass(frozen=True)
class Places:
    """A database and a bucket that nobody else uses."""

    postgres: Postgres
    minio: Minio
    database: str
    bucket: str

    @staticmethod
    def on(postgres, minio):
        return Places(postgres, minio, postgres.new_database(), minio.new_bucket())

    @property
    def secrets(self):
        """The environment that the settings refer to."""
        return {PASSWORD: self.postgres.password, KEYS: f"{ACCESS_KEY}:{self.minio.secret}"}

    @property
    def settings(self):
        ledger = {"url": self.postgres.url(self.database), "credentialRef": f"env:{PASSWORD}"}
        return {"state": {"ledger": ledger, "files": self.at(self.bucket)}}

    def at(self, bucket):
        return {
            "bucketName": bucket,
            "endpoint": f"http://127.0.0.1:{self.minio.port}",
            "region": "us-east-1",
            "credentialRef": f"env:{KEYS}",
        }

    def connect(self):
        db = self.postgres.connect(self.database)
        db.execute("SET search_path = window_pipeline_ledger, public")
        return db

    def objects(self):
        listed = self.minio.client.list_objects_v2(Bucket=self.bucket)
        return [item["Key"] for item in listed.get("Contents", ())]


def move(site):
    """`move-state` without Dagster's part, which is slow."""
    return move_state.move_state(load_project(site.root), lambda: None)
