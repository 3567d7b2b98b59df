import json

import pytest

from window_pipeline_tests.channels.streams.ends import KafkaEnd, connect, payment
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW

LATER = "2026-03-02T09:00-05:00"


@pytest.fixture
def kafka():
    return KafkaEnd()


def test_bad_messages_go_to_the_dead_letter_topic_as_they_came(site, kafka):
    connect(site, kafka)
    bad = [b"\xff{", b"[1]", None, json.dumps(payment(2, amount="n/a")).encode()]
    kafka.offer(payment(1))
    for value in bad:
        kafka.cluster.send("in", value, key=b"k", headers={"own": b"1"})
    site.tick(MORNING)
    site.tick(LATER)
    letters = kafka.cluster.messages("dlq")
    assert (site.counts(), [letter.value() for letter in letters]) == ((5, 1, 4, 0), bad)
    headers = dict(letters[-1].headers())
    assert (headers["own"], headers["dlqReason"]) == (b"1", b"amount: is not a number")


def test_the_ledgers_offsets_count_and_not_the_groups(site, kafka):
    from confluent_kafka import TopicPartition

    connect(site, kafka)
    kafka.offer(*map(payment, range(5)))
    site.tick(MORNING)
    with site.pipeline().open("far", kafka.channel)._cluster.consumer() as consumer:
        every = [TopicPartition("in", number, 0) for number in range(4)]
        assert sum(max(0, place.offset) for place in consumer.committed(every, 30)) == 5
        consumer.commit(offsets=every, asynchronous=False)
    site.tick(LATER)
    assert site.counts() == (5, 5, 0, 0)


def test_latest_skips_only_what_came_before_the_first_poll(site, kafka):
    connect(site, kafka, autoOffsetReset="latest")
    kafka.offer(payment(1))
    site.tick(MORNING)
    kafka.offer(payment(2))
    site.tick(CUT_OFF)
    assert site.paid() == ["P2"]


@pytest.mark.parametrize("compression", ["gzip", "zstd"])
def test_every_message_carries_its_event_id(site, kafka, compression):
    connect(site, kafka, compressionType=compression)
    kafka.offer(payment(1))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    (message,) = kafka.cluster.messages("out")
    assert message.key() == dict(message.headers())["eventId"] == f"{WINDOW}:0".encode()
    assert message.value().endswith(b'"amount":10.10}')


def test_offsets_that_have_expired_are_an_error(site, kafka):
    connect(site, kafka)
    site.tick(MORNING)
    for _ in range(10):
        kafka.cluster.send("in", b"x" * 900_000, partition=0)
    site.tick(LATER)
    assert "messages may be lost" in site.results("collect")[-1]["error"]


def test_validate_refuses_weak_acknowledgements(site):
    site.set_integration("bus", type="KAFKA", bootstrapServers=["127.0.0.1:1"], acks=1)
    (problem,) = site.problems()
    assert "`acks: all`" in problem


def test_offsets_are_not_applied_to_a_topic_that_was_made_anew(site, kafka):
    connect(site, kafka)
    kafka.cluster.send("in", json.dumps(payment(1)), partition=0)
    site.tick(MORNING)
    successor = KafkaEnd()
    for number in (2, 3):
        successor.cluster.send("in", json.dumps(payment(number)), partition=0)
    site.set_integration("far", **successor.keys)
    site.tick(LATER)
    assert "replaced" in site.results("collect")[-1]["error"]
    site.set_integration("far", consumerGroupId="second")
    site.tick(CUT_OFF)
    assert site.paid() == ["P1", "P2", "P3"]


def test_a_large_rejected_message_stops_nothing(site, kafka):
    connect(site, kafka)
    kafka.cluster.send("in", b"x" * 1_500_000, partition=0)
    kafka.offer(payment(1))
    site.tick(MORNING)
    (letter,) = kafka.cluster.messages("dlq")
    assert (site.counts(), len(letter.value())) == ((2, 1, 1, 0), 1_500_000)


def test_one_that_the_dead_letter_topic_refuses_is_named_there(site, kafka, monkeypatch):
    monkeypatch.setattr("window_pipeline.channels.streams.kafka_dead_letters.LARGEST_LETTER", 2000)
    connect(site, kafka)
    for value in (b"x" * 5000, b"y", json.dumps(payment(1))):
        kafka.cluster.send("in", value, partition=0)
    site.tick(MORNING)
    letters = {letter.value(): dict(letter.headers()) for letter in kafka.cluster.messages("dlq")}
    assert (site.counts(), letters.keys()) == ((3, 1, 2, 0), {b"", b"y"})
    assert (letters[b""]["dlqSource"], letters[b""]["dlqOmittedBytes"]) == (b"in/0/0", b"5000")


@pytest.mark.parametrize("is_stored_by_earlier_release", [False, True])
def test_a_commit_marker_that_expires_is_no_loss(
    site, kafka, monkeypatch, is_stored_by_earlier_release
):
    """The mock cluster writes no markers, so a message that consumers never see stands for one."""
    import confluent_kafka

    from window_pipeline.channels.streams import kafka_cluster

    class Consumer(confluent_kafka.Consumer):
        def consume(self, *arguments):
            return [one for one in super().consume(*arguments) if one.value() != b"marker"]

    def poll(position):
        batches = list(channel.batches(position))
        stored = json.loads(json.dumps(batches[-1].position)) if batches else position
        return [item["payment_id"] for batch in batches for item in batch.items], stored

    monkeypatch.setattr(kafka_cluster, "Consumer", Consumer)
    connect(site, kafka)
    channel = site.pipeline().open("far", kafka.channel)
    kafka.cluster.send("in", json.dumps(payment(1)), partition=0)
    if not is_stored_by_earlier_release:
        kafka.cluster.send("in", b"marker", partition=0)
    taken, position = poll(None)
    if is_stored_by_earlier_release:
        del position["window-pipeline in"]["lastAt"]
        kafka.cluster.send("in", b"marker", partition=0)
    again, position = poll(position)
    assert (taken, again) == (["P1"], [])
    bounds = channel._cluster.bounds
    monkeypatch.setattr(
        channel._cluster, "bounds", lambda topic: (held := bounds(topic)) | {0: held[0][2:]}
    )
    assert poll(position) == ([], position)
    kafka.cluster.send("in", json.dumps(payment(2)), partition=0)
    assert poll(position)[0] == ["P2"]
