"""Stages whose probabilities a test writes down, each on an encoder of its own."""

import asyncio
from pathlib import Path

import numpy as np

from jurystream.messages import Post
from jurystream.model.bundle import Bundle
from jurystream.model.manifest import Base, Encoder, Manifest, Stage
from jurystream.model.readout import Readout
from jurystream.model.sight import Place, Sight
from jurystream.moderation.routing import plan_routes
from jurystream.moderation.verdicts import judge
from jurystream.schemes import SCHEMES
from jurystream.settings import Settings


def scripted(scheme, without=("kinds", "stance"), later=(), further=(), **sections):
    """A bundle with the scheme's stages. Each of `later` is a further encoder for the votes."""
    tasks = {name: SCHEMES[scheme].task_of(name) for name in (*SCHEMES[scheme].tasks, *further)}
    stages = {
        name: Stage(name=name, labels=task.labels, multi_label=task.multi_label)
        for name, task in tasks.items()
        if name not in without
    }
    stages |= dict.fromkeys(later, stages["votes"])
    encoders = [
        Encoder(name=key, base=Base(model="none"), window=16, stages=[x]) for key, x in stages.items()
    ]
    about = {"name": scheme, "scheme": scheme, "languages": ["de"], "provenance": {"data": [], "terms": ""}}
    return Bundle(Path(), Manifest(encoders=encoders, **about | sections))


def judged(bundles, script, posts, source="forum", **settings):
    """Verdicts and calls, from bundles or a scheme's name.

    `script` maps a passage to {encoder: probabilities, or the chance of yes}. A passage that reads otherwise
    in company has a second entry, under "passage in company". With several bundles, the inner keys are
    "bundle.encoder". An encoder's further stages go by their own names.
    """
    bundles, calls = [scripted(bundles)] if isinstance(bundles, str) else bundles, {}
    encoders = {model: (b.manifest.name, encoder) for b in bundles for model, encoder in b.models.items()}

    def logits(name, stage, text):
        given = script[text].get(name, [1 / len(stage.labels)] * len(stage.labels))
        chances = np.clip(given if isinstance(given, list) else [1 - given, given], 1e-9, 1 - 1e-9)
        odds = chances / (1 - chances) if stage.multi_label else chances
        return np.tile(np.log(odds), 1 + len(stage.annotators))

    async def infer(model, texts):
        bundle, encoder = encoders[model]
        name = encoder.name if len(bundles) == 1 else f"{bundle}.{encoder.name}"
        calls.setdefault(name, []).extend(texts)
        passages = (
            f"{line} in company" if "\n" in text and f"{line} in company" in script else line
            for text in texts
            for line in text.split("\n")
        )
        stages = [(stage.name if at else name, stage) for at, stage in enumerate(encoder.stages)]
        rows = np.array([np.concatenate([logits(*each, passage) for each in stages]) for passage in passages])
        return Readout(rows, np.zeros((len(rows), 1)))

    async def look(picture):
        """The bytes stand for their own words."""
        return Sight(picture.decode(), [Place(0, len(picture), 0, (0, 0, 9, 9))], 9, 9)

    fields = [{"text": post} if isinstance(post, str) else post for post in posts]
    entries = [(Post.of({"id": "a", "lang": "de"} | post), source) for post in fields]
    settings = Settings(**settings)
    return asyncio.run(judge(entries, plan_routes(settings, bundles), settings, infer, look)), calls
