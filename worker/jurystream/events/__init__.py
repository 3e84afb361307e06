"""A platform's own records, read as posts and deletions. `reader.EventReader` is the way in."""
