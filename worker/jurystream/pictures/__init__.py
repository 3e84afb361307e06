"""A post's pictures: where they are, how to get them, and their words as passages."""
