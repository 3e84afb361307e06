import random

from jurystream import Moderator
from jurystream.datasets.read import Reading, load_items
from jurystream.schemes import SCHEMES
from jurystream_training.recipe import Recipe
from jurystream_training.train import train
from tests import tiny
from tests.schemes.toy import TONES, Tone


def test_one_module_and_one_line_take_a_scheme_from_files_to_verdicts(base, plain, tmp_path, monkeypatch):
    monkeypatch.setitem(SCHEMES, "tone", Tone())  # the one line

    rng = random.Random(0)
    rows = ({"id": n, "text": tiny.sentence(rng, n % 3), "tone": TONES[n % 3]} for n in range(200))
    items = load_items([tiny.write_lines(tmp_path / "tones.jsonl", rows)], Reading())
    fit = tiny.shrunk("germs", base).encoders["main"].model_copy(update={"stages": {"votes": 1}})
    recipe = Recipe(name="toy", scheme="tone", languages=["de"], data=[], terms="", encoders={"main": fit})
    bundle = train(recipe, items, [], tmp_path / "bundle", tmp_path)
    assert bundle.manifest.provenance.validation["jury.accuracy"] == 1
    with Moderator([bundle.path], cache_dir=plain.cache_dir) as moderator:
        verdicts = moderator.judge({"text": f"the {marker} bus", "lang": "de"} for marker in tiny.MARKERS[:3])
    assert [verdict.labels["tone"] for verdict in verdicts] == TONES
    assert [verdict.action == "allow" for verdict in verdicts] == [True, False, False]
