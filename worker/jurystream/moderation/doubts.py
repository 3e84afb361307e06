"""A doubtful post has the encoders' verdict until the referee has answered. Then the policy decides again."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import PrivateAttr

from jurystream.messages import Refereed, Verdict
from jurystream.model.text import model_input, prepare
from jurystream.moderation.deciding import ReadPost
from jurystream.referee.client import Referee
from jurystream.referee.prompt import HIGHEST, MAX_PARENT
from jurystream.schemes.binary import SUBJECT
from jurystream.systems.stages import Stages


class Doubt(NamedTuple):
    text: str
    parent: str | None
    questions: list[str]
    verdict_with: Callable[[dict[str, float]], Verdict]  # given the referee's chance for each question


class Doubtful(Verdict):
    """The encoders' verdict on a post that the referee is still to be asked about."""

    _doubt: Doubt = PrivateAttr()

    @classmethod
    def of(cls, verdict: Verdict, doubt: Doubt) -> Self:
        doubtful = cls(**dict(verdict))
        doubtful._doubt = doubt
        return doubtful

    async def settled(self, referee: Referee, patient: bool, deadline: float | None) -> Verdict:
        text, parent, questions, verdict_with = self._doubt
        answer = await referee.ask(questions, text, parent, patient, deadline)
        chances = {question: digit / HIGHEST for question, digit in answer.digits.items()}
        fields: dict[str, Any] = dict(verdict_with(chances) if chances else self)
        fields["referee"] = Refereed(
            outcome=answer.outcome,
            action_before=self.action,
            reasons_before=self.reasons,
            calls=answer.calls,
            tokens=answer.tokens,
        )
        return Verdict(**fields)


async def parents_subject(posts: Sequence[ReadPost], stages: Stages) -> np.ndarray:
    """For each post, the reader's chance that its parent speaks of women or of violence."""
    found, texts = np.zeros(len(posts)), {}
    for at, each in enumerate(posts if stages.has(SUBJECT) else ()):
        parent = (each.post.parent or "")[:MAX_PARENT]
        if parent and (passages := prepare(parent, each.post.format == "html").passages):
            texts[at] = model_input(passages, stages.bundle.manifest.emoji_language or each.lang)
    if texts:
        chances = (await stages.passages([SUBJECT], None, [[text] for text in texts.values()]))[SUBJECT]
        counts = np.array([text.count("\n") + 1 for text in texts.values()])
        found[list(texts)] = np.maximum.reduceat(chances[:, 0, 1], counts.cumsum() - counts)
    return found
