"""The language of a comment whose sender knows only its site's."""

from collections.abc import Collection, Sequence

from jurystream.moderation.language import language_code


def site_language(hints: Sequence[str], usual: str, served: Collection[str]) -> str:
    """It settles only what a comment's text leaves open."""
    return next(code for code in (*map(language_code, hints), usual, *served) if code and code in served)
