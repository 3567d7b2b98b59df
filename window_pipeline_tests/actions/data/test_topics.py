import json
from decimal import Decimal

import pytest

from window_pipeline.actions.data import frame_actions
from window_pipeline.actions.data.loads import Loads
from window_pipeline.errors import PipelineError
from window_pipeline.tables.base import Selection
from window_pipeline.tables.opening import open_dataset
from window_pipeline_tests.actions.data.lake import copy, csv
from window_pipeline_tests.harness import Crash
from window_pipeline_tests.runtime.test_crashes import restart
from window_pipeline_tests.servers.kafka import MockKafka

pytestmark = pytest.mark.slow

JSON = """valueType = Json, valueSchema = "id int, amount decimal(20,2)"
          selectCols = [key, "value.*", offset, timestamp]"""


def define(lake, kafka, keys=JSON):
    connection = {"type": "KafkaConnection", "brokers": kafka.servers}
    lake.site.write("settings.yaml", {"connections": {"bus": connection}})
    topic = (
        f"src {{ type = KafkaTopicDataObject, connectionId = bus, topicName = orders\n{keys} }}\n"
    )
    lake.define(topic + csv("tgt", "saveMode = Append"), copy("type = KafkaStateIncrementalMode"))


def send(kafka, *numbers):
    for number in numbers:
        kafka.send("orders", json.dumps({"id": number}), key=f"k{number}", partition=number % 2)


def test_each_message_lands_once_wherever_a_load_dies(lake, monkeypatch):
    define(lake, kafka := MockKafka("orders"))
    assert lake.run() == {"load": "SKIPPED"}

    def die(*_):
        raise Crash

    seams = [(Loads, "save"), (frame_actions.FrameAction, "save"), (Loads, "finish")]
    for number, seam in enumerate(seams):
        send(kafka, number)
        with monkeypatch.context() as patch, pytest.raises(Crash):
            patch.setattr(*seam, die)
            lake.run()
        restart(lake.site)
    send(kafka, 3)
    lake.run()
    assert lake.run() == {"load": "SKIPPED"}
    assert lake.rows("tgt", "key", "id") == [(f"k{n}", str(n)) for n in range(4)]


def test_money_is_exact_and_a_message_that_does_not_fit_is_named_by_its_offset(lake):
    define(lake, kafka := MockKafka("orders"))
    kafka.send("orders", '{"id": 1,\n "amount": 123456789012345678.91}', partition=0)
    kafka.send("orders", None, key="gone", partition=0)
    assert lake.rows("src", "amount") == [Decimal("123456789012345678.91"), None]
    for bad in ('{"id": "4111x"}', "4111 {", b"4111\xff", '{"other": 4111}', "[4111]"):
        define(lake, kafka := MockKafka("orders"))
        send(kafka, 1)
        kafka.send("orders", bad, partition=1)
        with pytest.raises(PipelineError, match="offset 1 of partition 1 of orders") as failure:
            lake.rows("src")
        assert "4111" not in str(failure.value)


def test_a_topic_that_was_made_anew_fails_until_the_loss_is_accepted(lake):
    define(lake, kafka := MockKafka("orders"))
    send(kafka, 2)
    lake.run()
    define(lake, kafka := MockKafka("orders"))
    send(kafka, 4, 6)
    assert lake.run() == {"load": "FAILED"}
    assert "failOnDataLoss" in lake.result("load")["error"]
    assert "may have lost" in lake.site.cli("run", "lake", "--full-refresh").stderr
    define(lake, kafka, f"{JSON}, failOnDataLoss = false")
    lake.run()
    assert lake.rows("tgt", "id") == ["2", "4", "6"]


def test_messages_that_expired_unread_fail_the_load(lake):
    define(lake, kafka := MockKafka("orders"), "")
    send(kafka, 0)
    topic = open_dataset(lake.site.pipeline().project, "src")
    before = topic.watermark(None)
    # The mock keeps some 5 MB of a partition.
    for _ in range(8):
        kafka.send("orders", "x" * 900_000, partition=0)
    (part,) = topic.source(Selection(state=(before, topic.watermark(before)))).parts
    with pytest.raises(PipelineError, match="expired"):
        list(part())
