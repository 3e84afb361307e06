"""The language of a comment whose sender knows only its site's."""

from collections.abc import Sequence

from jurystream.model.text import Passage, prepare
from jurystream.moderation.language import language_code, language_of
from jurystream.moderation.moderator import Moderator


class Languages:
    def __init__(self, moderator: Moderator, usual: str) -> None:
        self.served = list(moderator.routes)
        self.usual = usual if usual in self.served else self.served[0]

    def load_detectors(self) -> None:
        """They load on first use, which would outlast Coral's patience. This text needs them all."""
        self.of(prepare("hotel radio taxi mama 😀").passages, [])

    def of(self, passages: Sequence[Passage], hints: Sequence[str]) -> str:
        """The text decides. A hint settles only what the text leaves open."""
        hint = next((code for code in map(language_code, hints) if code in self.served), None)
        return language_of(None, passages, hint or self.usual, self.served)
