"""Verdicts over HTTP: in our own form, to Coral, and to clients of the Perspective API."""
