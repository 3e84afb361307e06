"""Real Kafka and real Triton on this machine, without Docker."""
