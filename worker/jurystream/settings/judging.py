"""What a Moderator needs: bundles, thresholds, and where the encoders run."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, FilePath
from pydantic_settings import NoDecode

from jurystream.messages import Action, Source
from jurystream.model.bundle import Bundle, shipped
from jurystream.model.manifest import SEXISM, Name
from jurystream.settings.kinds import HOST_AND_PORT, ByLanguage, Language, as_list
from jurystream.settings.pictures import PictureSettings
from jurystream.settings.referee import RefereeSettings
from jurystream.systems import SYSTEMS, open_bundle


def user_folder(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / usual) / "jurystream"


def _system(name: str) -> str:
    if name not in SYSTEMS:
        raise ValueError(f"must be one of {', '.join(SYSTEMS)}")
    return name


def _questions(value: Any) -> Any:
    names = as_list(value)
    return [str(name).lower() for name in names] if isinstance(names, list | tuple) else names


SystemName = Annotated[str, AfterValidator(_system)]
USUALLY = [SEXISM, "threat"]


class JudgingSettings(PictureSettings, RefereeSettings):
    bundle: Annotated[list[str], NoDecode, BeforeValidator(as_list)] = Field(
        [], description="Bundles, by shipped name or folder. Default: all that ship."
    )
    system: Annotated[list[SystemName], NoDecode, BeforeValidator(as_list)] = Field(
        [], description="Systems. Each bundle runs the first that it can, or else jury."
    )
    act_on: Annotated[list[Name], NoDecode, BeforeValidator(_questions)] = Field(
        USUALLY, min_length=1, description="The questions that can lead to review or hold."
    )
    unread_action: Action = Field(
        "review", description="For a language that no bundle reads, or a picture that was not read."
    )
    screen: bool = Field(True, description="Let the small encoders answer clearly harmless posts alone.")
    review_from: ByLanguage = Field(
        {}, description="Overrides a review threshold: 0.5 or de=0.5,en=0.6 for sexism, or threat=0.3."
    )
    hold_from: ByLanguage = Field({}, description="Overrides the hold threshold, likewise.")
    forum_lang: Language = Field("de", description="The language of a forum post that is too short to tell.")
    tweets_lang: Language = Field("en", description="Likewise for tweets.")
    memes_lang: Language = Field("en", description="Likewise for memes.")

    triton: str | None = Field(
        None, pattern=f"^{HOST_AND_PORT}$", description="Triton's gRPC host:port. Default: the local stack."
    )
    triton_tls: bool = Field(False, description="Use TLS to Triton. A CA file implies it.")
    triton_ca_file: FilePath | None = Field(None, description="Authorities to trust, in PEM.")
    triton_timeout: float = Field(
        300, gt=0, description="Seconds until a request is given up and sent again."
    )
    batch_size: int = Field(256, ge=1, le=4096, description="Most posts in one batch.")
    device: Literal["auto", "cpu", "cuda"] = Field(
        "auto", description="Where encoders run: cpu, cuda, or auto for the GPU if there is one."
    )
    threads: int = Field(0, ge=0, description="CPU threads for each encoder. 0: one a core.")
    cache_dir: Path = Field(
        default_factory=lambda: user_folder("XDG_CACHE_HOME", ".cache"),
        description="Compiled models and Kafka's jars. Default: ~/.cache/jurystream.",
    )

    @property
    def default_lang(self) -> dict[Source, str]:
        return {"forum": self.forum_lang, "tweets": self.tweets_lang, "memes": self.memes_lang}

    def acting_only_on(self, question: str) -> Self:
        """Without the other questions' thresholds."""
        others = {*self.act_on, *["*"] * (question != SEXISM)} - {question}
        review, hold = (
            {key: x for key, x in given.items() if key not in others}
            for given in (self.review_from, self.hold_from)
        )
        return self.but(act_on=[question], review_from=review, hold_from=hold)

    def with_local_triton(self, address: str) -> Self:
        return self.but(triton=address, triton_tls=False, triton_ca_file=None)

    def open_bundles(self) -> list[Bundle]:
        return [open_bundle(name) for name in dict.fromkeys(self.bundle or shipped())]
