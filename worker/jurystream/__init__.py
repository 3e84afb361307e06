"""Sexism moderation for Kafka streams, HTTP and Python."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jurystream.messages import Post, Verdict
    from jurystream.moderation.moderator import Moderator

__all__ = ["Moderator", "Post", "Verdict"]


def __getattr__(name: str) -> Any:
    """Imported on first use: each of Triton's models imports this package, and needs none of the three."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "moderation.moderator" if name == "Moderator" else "messages"
    return getattr(importlib.import_module(f"jurystream.{home}"), name)
