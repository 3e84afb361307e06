"""The shared tasks' metrics and submission files."""
