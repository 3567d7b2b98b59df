"""Kafka topics as data objects. Start at `topic.py`."""
