import json
from pathlib import Path

import numpy as np
import pytest

from jurystream.model import bundle as bundle_module
from jurystream.model.bundle import BundleError
from jurystream.systems import open_bundle, systems_of
from tests.systems.scripted import judged


def released(name, version=1):
    """The manifests that earlier releases shipped."""
    return json.loads((Path(__file__).parent / f"format_{version}" / f"{name}.json").read_text())


def without_screen(section):
    return {key: x for key, x in section.items() if not key.startswith("screen")}


@pytest.fixture
def opened(tmp_path):
    def open_fields(fields):
        (tmp_path / "manifest.json").write_text(json.dumps(fields))
        return open_bundle(tmp_path)

    return open_fields


@pytest.mark.parametrize(("name", "systems"), [("germs", 2), ("exist", 4)])
def test_format_1_opens_whole(opened, name, systems):
    old = released(name)
    bundle = opened(old)
    new = bundle.manifest
    numbers = {f"{stage}.{key}": x for stage, values in new.calibration.items() for key, x in values}
    for section, values in new.parameters.items():
        system = section.removeprefix("meme_")
        numbers |= {f"{system}.{section.removesuffix(system)}{key}": x for key, x in values.items()}
    assert numbers == without_screen(old["thresholds"])
    assert [encoder.model_dump(exclude={"pooling"}) for encoder in new.encoders] == old["encoders"][:1]
    assert new.provenance.model_dump(exclude={"choices"}) == {
        k: old[k] for k in ("data", "terms", "validation")
    }
    assert new.actions.of("sexism").model_dump() == old["actions"]
    assert len(systems_of(bundle)) == systems
    assert opened(new.model_dump()).digest == bundle.digest


def test_format_1_keeps_a_choice_between_rival_stages_and_the_constants_of_its_day(opened):
    old = released("exist")
    old["thresholds"]["rest_unsettled"] = 1.0
    manifest = opened(old).manifest
    assert manifest.provenance.choices == ["rest_unsettled"]
    assert manifest.emoji_language is None
    assert manifest.encoders[0].pooling.model_dump() == {
        "final_stop": False,
        "passage_sharpness": 2,
        "window_sharpness": 6,
        "slice": 3000,
        "alone": False,
    }


@pytest.mark.parametrize("name", ["germs", "exist"])
def test_a_research_bundle_of_format_2_opens_whole(opened, name):
    old = released(name, 2)
    new = opened(old).manifest.model_dump()
    assert all(new[part] == without_screen(old[part]) for part in ("calibration", "parameters", "provenance"))
    assert [(e["sha256"], e["stages"]) for e in new["encoders"]] == [
        (e["sha256"], e["stages"]) for e in old["encoders"] if e["name"] != "screen"
    ]
    assert new["gates"]["unsure"] == {name: x | {"others": {}} for name, x in old["gates"]["unsure"].items()}
    assert new["actions"]["questions"] == {"sexism": {key: old["actions"][key] for key in ("review", "hold")}}


def test_a_deciding_bundle_of_format_2_keeps_its_thresholds_and_runs_without_its_screen(opened):
    manifest = opened(released("open", 2)).manifest
    assert [encoder.name for encoder in manifest.encoders] == ["small", "base"]
    assert manifest.actions.model_dump()["questions"] == {
        "sexism": {"review": 0.46, "hold": 0.95},
        "threat": {"review": 0.2, "hold": 0.88},
    }
    assert opened(manifest.model_dump()).manifest == manifest


def test_a_deciding_bundle_of_format_2_holds_sexism_and_sexist_threats_and_reviews_reports(opened):
    def says(sexism, threat=0.0, own=0.9):
        return {"small": sexism, "base": sexism, "kinds": [threat, 0, 0], "stance": own}

    script = {"fine": says(0.01, 0.9), "slur": says(0.999), "told": says(0.999, own=0.1)}
    script |= {"threat": says(0.96, 0.95), "hint": says(0.4, 0.3)}
    verdicts, calls = judged([opened(released("open", 2))], script, script)
    assert [(verdict.action, verdict.reasons) for verdict in verdicts] == [
        ("allow", []),
        ("hold", ["sexism"]),
        ("review", ["sexism"]),
        ("hold", ["sexism", "threat"]),
        ("review", ["threat"]),
    ]
    assert "fine" not in calls["base"]
    assert all(verdict.attributes is None for verdict in verdicts)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("name", "source", "lang"), [("germs", "forum", "de"), ("exist", "tweets", "en")])
def test_a_research_bundle_of_either_format_decides_under_every_system(opened, version, name, source, lang):
    bundle = opened(released(name, version))
    none, all_of_them = np.eye(len(bundle.stages["votes"].labels))[[0, -1]].tolist()
    voting = [encoder.name for encoder in bundle.manifest.encoders if encoder.stages[0].name == "votes"]
    script = {"fine": dict.fromkeys(voting, none), "bad": dict.fromkeys(voting, all_of_them)}
    script["bad"]["intention"] = [0.8, 0.1, 0.1]
    posts = [{"text": text, "lang": lang} for text in script]
    for system in systems_of(bundle):
        verdicts, _ = judged([bundle], script, posts, source, system=system)
        assert [verdict.action for verdict in verdicts] == ["allow", "hold"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda m: m["calibration"].update(other={}), "calibration names the stage other"),
        (lambda m: m["parameters"]["jury"].update(bin_mja=0.4), "parameters.jury: bin_mja"),
        (lambda m: m["parameters"]["ficode"].update(m1=4), "parameters.ficode: m1"),
        (lambda m: m["parameters"].update(jurry={}), "belongs to no system"),
        (lambda m: m["calibration"]["votes"].update(scale=float("nan")), "calibration.votes.scale"),
        (lambda m: m["gates"].update(unsure={"main": {}}), "gates.unsure"),
        (
            lambda m: (m["encoders"][0]["stages"].pop(0), m["calibration"].pop("votes")),
            "lacks the stage votes",
        ),
        (lambda m: m["encoders"][0]["stages"][0]["labels"].reverse(), "no stage votes with the labels"),
        (lambda m: m.update(scheme="other"), "scheme must be one of"),
        (lambda m: m.update(format_version=4, new=1), "newer jurystream"),
        (lambda m: m.update(text_version=99), "newer jurystream"),
        (lambda m: m.update(format_version=0), "format_version"),
    ],
)
def test_a_bundle_that_could_not_judge_does_not_open(opened, spoil, cause):
    fields = opened(released("germs")).manifest.model_dump()
    spoil(fields)
    with pytest.raises(BundleError, match=cause):
        opened(fields)


def test_the_digest_covers_the_pooling_and_the_text_preparation(opened, monkeypatch):
    usual = opened(released("germs"))
    fields, digests = usual.manifest.model_dump(), {usual.digest}
    fields["encoders"][0]["pooling"]["passage_sharpness"] = 3
    digests.add(opened(fields).digest)
    assert opened(fields).models.keys() != usual.models.keys()
    monkeypatch.setattr(bundle_module, "TEXT_VERSION", 99)
    assert len(digests | {opened(fields).digest}) == 3
