"""librdkafka's mock cluster. It lives as long as the producer that asked for it."""

from contextlib import closing

from window_pipeline_tests.servers.programs import library


class MockKafka:
    def __init__(self, *topics):
        self._kafka = library("confluent_kafka")
        self._producer = self._kafka.Producer(
            {"test.mock.num.brokers": 1, "log_level": 0, "message.max.bytes": 4_000_000}
        )
        (broker,) = self._producer.list_topics(timeout=30).brokers.values()
        self.servers = f"{broker.host}:{broker.port}"
        for topic in topics:
            self._producer.list_topics(topic, timeout=30)

    def send(self, topic, value, **options):
        self._producer.produce(topic, value, **options)
        self._producer.flush()

    def messages(self, topic):
        options = {
            "bootstrap.servers": self.servers,
            "group.id": "test",
            "enable.partition.eof": True,
        }
        with closing(self._kafka.Consumer(options | {"fetch.wait.max.ms": 10})) as consumer:
            unread = set(consumer.list_topics(topic, 30).topics[topic].partitions)
            consumer.assign([self._kafka.TopicPartition(topic, number, 0) for number in unread])
            found = []
            while unread:
                message = consumer.poll(30)
                if message.error():
                    unread.discard(message.partition())
                else:
                    found.append(message)
        return found
