"""Ask the referee: a few calls at a time, an equal request once, and none while it is down."""

import asyncio
import hashlib
import logging
import time
from collections.abc import Sequence
from typing import Any, get_args

from prometheus_client import Counter

from jurystream.messages import RefereeOutcome
from jurystream.referee.answers import Answer, NoAnswerError
from jurystream.referee.prompt import MAX_POST, digits_in, read_policy, request_for
from jurystream.settings.referee import RefereeSettings

REMEMBERED = 10_000  # answers, each under a hash of its request
STRIKES = 5  # calls in a row that found it slow or away, after which it gets a rest
REST = 10  # seconds
LONGEST_REST = 60
LOG_EVERY = 60  # seconds, for each outcome

POSTS = Counter(
    "jurystream_referee_posts", "Doubtful posts, by what came of asking the referee.", ["outcome"]
)
CALLS = Counter("jurystream_referee_calls", "Requests sent to the referee.")
TOKENS = Counter("jurystream_referee_tokens", "Tokens that the referee counted, read and written.")

log = logging.getLogger(__name__)


def _digest(request: dict[str, Any], *_: object) -> bytes:
    return hashlib.sha256(repr(request).encode()).digest()


class Referee:
    """For one event loop."""

    def __init__(self, settings: RefereeSettings) -> None:
        from async_lru import alru_cache

        from jurystream.referee.chat import Chat

        self.settings, self.policy = settings, read_policy(settings.referee_policy)
        self._chat, self._places = Chat(settings), asyncio.Semaphore(settings.referee_in_flight)
        self._once = alru_cache(REMEMBERED, key=_digest)(self._in_turn)  # it forgets a failure
        self._under_way, self._strikes, self._rests_until = 0, 0, 0.0
        self._fault: tuple[RefereeOutcome, str] = "away", ""  # why it rests
        self._logged: dict[str, float] = {}
        for outcome in get_args(RefereeOutcome):  # Prometheus sees no increase in a new counter
            POSTS.labels(outcome)

    @property
    def rest(self) -> float:
        """Seconds until it is called again."""
        return max(0, self._rests_until - time.monotonic())

    async def ask(
        self,
        questions: Sequence[str],
        text: str,
        parent: str | None = None,
        patient: bool = True,
        deadline: float | None = None,
    ) -> Answer:
        """No fault of the server raises. If `patient`, it joins a full queue. `deadline` is loop time."""
        answer = Answer()
        try:
            if len(text) > MAX_POST:
                raise NoAnswerError("too_long", f"a post has over {MAX_POST} characters")
            request = request_for(self.policy, questions, text, parent) | self.settings.referee_options
            request = {name: value for name, value in request.items() if value is not None}
            try:
                async with asyncio.timeout_at(deadline):
                    answer.digits = await self._once(request, questions, patient, answer)
            except TimeoutError:
                raise NoAnswerError("slow", "a caller's deadline came first") from None
        except NoAnswerError as error:
            answer.outcome, answer.cause = error.outcome, str(error)
            if (now := time.monotonic()) >= self._logged.get(error.outcome, now):
                self._logged[error.outcome] = now + LOG_EVERY
                log.warning("no answer from the referee (%s): %s", answer.outcome, answer.cause)
        POSTS.labels(answer.outcome).inc()
        return answer

    async def _in_turn(
        self, request: dict[str, Any], questions: Sequence[str], patient: bool, bill: Answer
    ) -> dict[str, int]:
        if not patient and self._under_way >= self.settings.referee_in_flight + self.settings.referee_queue:
            raise NoAnswerError("busy", f"{self.settings.referee_queue} posts are waiting for it")
        self._under_way += 1
        try:
            async with self._places:
                if self.rest:
                    raise NoAnswerError(*self._fault)
                try:
                    digits = await self._call(request, questions, bill)
                except NoAnswerError as error:
                    self._note(error)
                    raise
                self._strikes = 0
                return digits
        finally:
            self._under_way -= 1

    async def _call(self, request: dict[str, Any], questions: Sequence[str], bill: Answer) -> dict[str, int]:
        bill.calls = 1
        CALLS.inc()
        try:
            async with asyncio.timeout(self.settings.referee_timeout):
                completion = await self._chat.complete(request)
        except TimeoutError:
            raise NoAnswerError("slow", f"a call took over {self.settings.referee_timeout:g} s") from None
        bill.tokens = completion.usage.total_tokens if completion.usage else 0
        TOKENS.inc(bill.tokens)
        choice = completion.choices[0]
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise NoAnswerError("refused", "the model declined")
        if (digits := digits_in(choice.message.content, questions)) is None:
            cut = choice.finish_reason == "length"
            raise NoAnswerError("nonsense", "its answer " + ("ran out of tokens" if cut else "lacks a digit"))
        return digits

    def _note(self, error: NoAnswerError) -> None:
        """A refusal or nonsense is no strike: an author could cause those, and so silence the referee."""
        self._strikes = self._strikes + 1 if error.outcome in ("slow", "away") else 0
        if rest := min(error.rest, LONGEST_REST) or REST * (self._strikes >= STRIKES):
            self._rests_until, self._fault = time.monotonic() + rest, (error.outcome, str(error))

    async def close(self) -> None:
        await self._chat.close()
