"""The Moderator: it routes posts to bundles, runs their gates, and decides the action."""
