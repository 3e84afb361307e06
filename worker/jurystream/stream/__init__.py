"""Kafka: the worker, and the clients that commands use."""
