"""Stages whose probabilities a test writes down, each on an encoder of its own."""

import asyncio
from pathlib import Path

import numpy as np

from jurystream.messages import Post
from jurystream.model.bundle import Base, Bundle, Encoder, Manifest, Stage
from jurystream.model.readout import Readout
from jurystream.moderation.judge import Judge
from jurystream.settings import Settings
from jurystream_training.lessons import LESSONS


def judged(scheme, script, posts, source="forum", thresholds=None, **settings):
    """Verdicts and calls. `script` maps a text to {stage: probabilities, or the chance of yes}."""
    lessons, calls = LESSONS[scheme], {}
    stages = [Stage(name=name, labels=x.labels, multi_label=x.multi_label) for name, x in lessons.items()]
    encoders = [
        Encoder(name=stage.name, base=Base(model="none"), window=16, stages=[stage]) for stage in stages
    ]
    about = {"name": "x", "scheme": scheme, "languages": ["de"], "data": [], "terms": ""}
    bundle = Bundle(Path(), Manifest(encoders=encoders, thresholds=thresholds or {}, **about))

    def logits(stage, text):
        given = script[text].get(stage.name, [1 / len(stage.labels)] * len(stage.labels))
        chances = np.clip(given if isinstance(given, list) else [1 - given, given], 1e-9, 1 - 1e-9)
        return np.log(chances / (1 - chances) if stage.multi_label else chances)

    async def infer(model, texts):
        [stage] = bundle.models[model].stages
        calls.setdefault(stage.name, []).extend(texts)
        rows = len(texts)
        return Readout(
            np.array([logits(stage, text) for text in texts]), np.zeros((rows, 1)), np.zeros((rows, 2), int)
        )

    fields = [{"text": post} if isinstance(post, str) else post for post in posts]
    entries = [(Post.of({"id": "a", "lang": "de"} | post), source) for post in fields]
    return asyncio.run(Judge(Settings(**settings), [bundle], infer)(entries)), calls
