"""Merge a bundle's encoder into its base model and compile it. It needs torch, so it runs as a child."""

import json
import shutil
import sys
import warnings
from pathlib import Path

import torch

from jurystream.errors import JurystreamError
from jurystream.model.bundle import Bundle
from jurystream.model.manifest import Encoder
from jurystream_engine.engine import Engine
from jurystream_engine.network import load_network, save_merged
from jurystream_engine.runners import import_openvino
from jurystream_engine.torch_runners import TorchRunner
from jurystream_engine.windows import Window, pad

PROBES = [
    "Ja.",
    "Die Sitzung beginnt um neun.\nBitte seid pünktlich, es gibt viel zu besprechen.",
    "Typisch, kaum sitzt eine Frau am Steuer, steht der Verkehr.",
    "Sie sieht gut aus.\nOb sie auch etwas kann, werden wir sehen.",
    "No wonder it failed, they put a girl in charge.",
    "She was told to smile more at work.\nWould anyone say that to a man?",
    "Las mujeres no saben lo que quieren.",
    "Mañana cierran el puente por obras.",
]


def export(encoder: Encoder, bundle: Bundle, target: Path) -> None:
    bundle.weights_of(encoder)  # fails unless they are the manifest's
    network, vocabulary = load_network(encoder, bundle.path)
    reference = Engine(encoder, vocabulary, TorchRunner(network))
    # Any size of 1 in the example would be taken for a constant.
    tokens = [vocabulary.opening, *[vocabulary.closing] * 4]
    ids, *rest = map(torch.from_numpy, pad([Window(post, tokens, [0, 1, 2], [1, 1, 1]) for post in range(2)]))
    example = network.backbone.get_input_embeddings()(ids), *rest
    openvino = import_openvino()
    free = torch.export.Dim.AUTO
    shapes = [dict.fromkeys(range(axes), free) for axes in (2, 2, 3)]
    with warnings.catch_warnings(action="ignore"):
        model = openvino.convert_model(torch.export.export(network, example, dynamic_shapes=shapes))
    model.reshape({0: [-1, -1, example[0].shape[-1]], 1: [-1, -1], 2: [-1, -1, -1]})
    draft = target.with_suffix(".part")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    openvino.save_model(model, draft / "network.xml", compress_to_fp16=False)
    vocabulary.save(draft)
    save_merged(network, draft)
    about = {
        "encoder": encoder.model_dump(),
        "probes": PROBES,
        "fp32": reference.probabilities(PROBES).tolist(),
    }
    (draft / "encoder.json").write_text(json.dumps(about))
    draft.rename(target)


if __name__ == "__main__":
    try:
        for folder, name, compiled in json.loads(sys.argv[1]):
            bundle = Bundle.read(Path(folder))
            export(bundle.models[name], bundle, Path(compiled))
    except JurystreamError as error:
        sys.exit(str(error))
