"""The language model that is asked about doubtful posts."""
