"""The moderators' console: a reader of the topics, a database, and pages."""
