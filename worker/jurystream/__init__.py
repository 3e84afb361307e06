"""Sexism moderation for Kafka streams: how a panel of annotators would judge each post."""
