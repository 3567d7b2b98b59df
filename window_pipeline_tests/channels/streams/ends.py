"""The far end of each record channel: what a test puts there, and what it finds there."""

import json
import sqlite3
from contextlib import closing, contextmanager

from window_pipeline.channels.streams.database_client import DatabaseChannel
from window_pipeline.channels.streams.rest_records import RestChannel
from window_pipeline_tests.servers.http import HttpServer, Reply
from window_pipeline_tests.servers.kafka import MockKafka
from window_pipeline_tests.servers.programs import free_port

COLUMNS = ("payment_id", "name", "routing_number", "account_number", "amount", "effective_date")


def payment(number, amount="10.10"):
    values = (f"P{number}", "Ada'); DROP TABLE paid; --", "011000015", "0012", amount, "2026-03-03")
    return dict(zip(COLUMNS, values, strict=True))


def connect(site, end, **keys):
    """Make `far` both the profile's source and a second destination, and turn deduplication off."""
    site.set_window(deduplication={"strategy": "NONE"})
    site.set_integration("far", **end.keys | keys)
    mappings = [
        {"sourceField": name, "targetField": name} for name in ("paymentId", "name", "amount")
    ]
    site.write(
        "specs/out.yaml", {"id": "out", "format": "CSV", "outbound": {"fieldMappings": mappings}}
    )
    for action in ("collect", "final-sweep"):
        site.set_action(action, {"integrationId": "far"})
    site.add_action(
        "ship", "ON_CLOSING", "EVENTS_TO_FILE", 3, {"specId": "out", "integrationId": "far"}
    )


class KafkaEnd:
    def __init__(self):
        self.cluster = MockKafka("in", "out", "dlq")
        from window_pipeline.channels.streams.kafka_client import KafkaChannel

        self.channel = KafkaChannel
        self.keys = {"type": "KAFKA", "bootstrapServers": self.cluster.servers, "maxPollRecords": 2}
        self.keys |= {"consumerTopic": "in", "producerTopic": "out", "dlqTopic": "dlq"}
        self.unreachable = {"bootstrapServers": f"127.0.0.1:{free_port()}", "timeoutMs": 1000}
        self.refused = {"securityProtocol": "SASL_PLAINTEXT", "credentialRef": "env:NO_SUCH_LOGIN"}

    def offer(self, *records):
        for record in records:
            self.cluster.send("in", json.dumps(record))

    def got(self):
        return sorted(
            json.loads(message.value())["paymentId"] for message in self.cluster.messages("out")
        )


class DatabaseEnd:
    channel = DatabaseChannel

    def __init__(self, db, mark, **keys):
        self.db, self._mark = db, mark
        columns = ", ".join(f"{name} text" for name in COLUMNS)
        db.execute(f"CREATE TABLE outbox (id int PRIMARY KEY, taken int DEFAULT 0, {columns})")
        db.execute("CREATE TABLE paid (id text, name text, amount numeric(12, 2), event text)")
        self.keys = keys | {
            "type": "DATABASE",
            "pollQuery": "SELECT * FROM outbox WHERE taken = 0 ORDER BY id",
            "markProcessedQuery": "UPDATE outbox SET taken = 1 WHERE id = :id",
            "pollBatchSize": 2,
            "insertStatement": "INSERT INTO paid (id, name, amount, event) "
            "VALUES (:paymentId, :name, :amount, :eventId)",
            "batchWriteSize": 2,
        }
        self.refused = {
            "pollQuery": "SELECT * FROM absent",
            "insertStatement": "INSERT INTO absent VALUES (1)",
        }

    def offer(self, *records):
        for record in records:
            (count,) = self.rows("SELECT count(*) FROM outbox")[0]
            self.db.execute(
                f"INSERT INTO outbox VALUES ({count}, 0{f', {self._mark}' * 6})",
                list(record.values()),
            )

    def rows(self, query):
        return list(self.db.execute(query).fetchall())

    def got(self):
        return [name for (name,) in self.rows("SELECT id FROM paid ORDER BY id")]


class RestEnd:
    channel = RestChannel

    def __init__(self, server):
        self.server, self.feed = server, []
        server.answer("/feed", Reply(body={"data": self.feed}))
        server.answer("/denied", 403)
        self.keys = {"type": "REST_API", "baseUrl": server.url, "batchSize": 2}
        self.keys |= {"pollEndpoint": "/feed", "webhookEndpoint": "/hook"}
        self.unreachable = {"baseUrl": f"http://127.0.0.1:{free_port()}"}
        self.refused = {"pollEndpoint": "/denied", "webhookEndpoint": "/denied"}

    def offer(self, *records):
        self.feed += records

    def got(self):
        """As a receiver that honours the idempotency key."""
        by_key = {sent.headers["Idempotency-Key"]: sent.json for sent in self.server.to("/hook")}
        return sorted(record["paymentId"] for batch in by_key.values() for record in batch)


@contextmanager
def far_end(kind, site, request):
    if kind == "kafka":
        yield KafkaEnd()
    elif kind == "rest":
        with HttpServer() as server:
            yield RestEnd(server)
    elif kind == "sqlite":
        with closing(sqlite3.connect(site.root / "far.db", isolation_level=None)) as db:
            end = DatabaseEnd(db, "?", jdbcUrl="jdbc:sqlite:far.db")
            end.unreachable = {"jdbcUrl": "jdbc:sqlite:absent.db"}
            yield end
    else:
        server = request.getfixturevalue(f"{kind}_server")
        name = server.new_database()
        site.write("password", server.password)
        with server.connect(name) as db:
            end = DatabaseEnd(db, "%s", url=server.url(name), credentialRef="file:password")
            end.unreachable = {"url": server.url(name, free_port())}
            yield end
