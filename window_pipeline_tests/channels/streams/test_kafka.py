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
