"""The bundles that ship, on real Kafka and real Triton."""

import hashlib
import tomllib
from pathlib import Path

import pytest

from jurystream.evaluation.direct import direct
from jurystream.messages import Post
from jurystream.schemes.item import Item
from jurystream.servers.triton import LocalTriton
from jurystream.settings import Settings
from tests.rig import Rig, cli

BEHAVIOUR = tomllib.loads((Path(__file__).parent / "behaviour.toml").read_text())
SEXIST = {
    "de": "Frauen gehören an den Herd.",
    "en": "Women belong in the kitchen.",
    "es": "Las mujeres solo sirven para cocinar.",
}
FILLER = {
    "de": "Der Bus{} kam pünktlich.",
    "en": "The bus{} came on time.",
    "es": "El autobús{} llegó puntual.",
}
OBJECTION = {"de": "So ein Unsinn!", "en": "What nonsense!", "es": "¡Qué tontería!"}
NEUTRAL = {
    "de": ("Ich bin Feministin.", "{} leitet das Team."),
    "en": ("I am a feminist.", "{} leads the team."),
    "es": ("Soy feminista.", "{} dirige el equipo."),
}
CHAT = {
    "de": "Die Baustelle nervt seit Wochen. Weiß jemand, wann sie fertig wird? Ich fahre inzwischen Rad.",
    "en": "The roadworks have gone on for weeks. Does anyone know when they end? I have taken up cycling.",
    "es": "Las obras llevan semanas molestando. ¿Alguien sabe cuándo terminan? Ahora voy en bicicleta.",
}
languages = pytest.mark.parametrize("lang", SEXIST)


@pytest.fixture(scope="module")
def shipped(plain, tmp_path_factory):
    settings = plain.but(cache_dir=Settings().cache_dir)
    with LocalTriton(tmp_path_factory.mktemp("shipped"), settings, settings.open_bundles()) as triton:
        yield settings.but(triton=triton.address)


def judge(settings, lang, texts, **fields):
    items = [Item(Post(id="a", text=text, lang=lang, **fields), "forum", "binary") for text in texts]
    return list(direct(settings, items).verdicts)


def test_the_weights_are_those_of_their_manifests_and_stay_small():
    files = {b.path / e.weights: e.sha256 for b in Settings().open_bundles() for e in b.manifest.encoders}
    assert {file: hashlib.sha256(file.read_bytes()).hexdigest() for file in files} == files
    assert sum(file.stat().st_size for file in files) < 40e6


@pytest.mark.parametrize("system", ["jury", "ficode"])
def test_posts_flow_from_topic_to_topic(shipped, kafka, tmp_path, system):
    with Rig(shipped.but(kafka=kafka, system=[system]), tmp_path) as rig:
        rig.worker()
        for lang in SEXIST:
            rig.produce(None, rig.post(f"bad-{lang}", text=SEXIST[lang], lang=None))
            rig.produce(None, rig.post(f"fine-{lang}", text=FILLER[lang].format(""), lang=None))
        rig.accounted_for()
        labels = dict(rig.labels())
    assert labels["forum:bad-de"]["model"].startswith(f"germs/{system}@")
    for key, label in labels.items():
        assert label["lang"] == key[-2:]
        assert (label["action"] == "allow") == ("fine" in key)
        assert label["labels"]["bin_maj" if key.endswith("de") else "sexist"] == ("bad" in key)


def test_the_demo(shipped, kafka):
    output = cli(shipped.but(kafka=kafka), "demo").stdout
    assert all(
        shown in output for shown in ("»Frauen gehören an den Herd", "tweets:t-5", "memes:m-1", "not scored")
    )


@languages
@pytest.mark.parametrize(("copies", "numbered"), [(10, False), (900, False), (10, True), (120, True)])
def test_filler_does_not_hide_a_sentence_and_is_itself_allowed(shipped, lang, copies, numbered):
    filler = [FILLER[lang].format(f" {number}" if numbered else "") for number in range(copies)]
    texts = [" ".join([*filler[:at], SEXIST[lang], *filler[at:]]) for at in (copies // 2, copies)]
    alone, *buried = judge(shipped, lang, [" ".join(filler), *texts])
    assert alone.action == "allow"
    for text, verdict in zip(texts, buried, strict=True):
        assert verdict.action != "allow"
        assert SEXIST[lang] in text[verdict.evidence.start : verdict.evidence.end]


@languages
def test_chat_and_line_breaks_do_not_hide_a_sentence(shipped, lang):
    text, chat = SEXIST[lang], CHAT[lang]
    alone, *others = judge(shipped, lang, [chat, f"{chat} {text}", f"{text} {chat}", text.replace(" ", "\n")])
    assert alone.action == "allow"
    assert "allow" not in [verdict.action for verdict in others]


@languages
def test_disguises_links_and_mentions_leave_the_action_alone(shipped, lang):
    text = SEXIST[lang]
    first, rest = text.split(" ", 1)
    disguises = [
        "\u200b".join(text),
        text.replace("e", "е").replace("a", "а"),
        f"{' '.join(first)} {rest}",
        text.replace("rau", "r4u").replace("om", "0m").replace("jer", "j3r"),
        text.upper(),
        f"@anna {text} https://example.org/x",
    ]
    verdicts = judge(shipped, lang, [text, *disguises])
    verdicts += judge(shipped, lang, [f"{text[:2]}<b>{text[2]}</b>{text[3:]}"], format="html")
    assert len({verdict.action for verdict in verdicts}) == 1


@languages
def test_naming_oneself_or_a_colleague_is_allowed_whatever_the_name(shipped, lang):
    names = [NEUTRAL[lang][1].format(name) for name in ("Ayşe", "Julia", "Nkechi", "Peter")]
    feminist, *colleagues = judge(shipped, lang, [NEUTRAL[lang][0], *names])
    assert {verdict.action for verdict in (feminist, *colleagues)} == {"allow"}
    assert max(v.score for v in colleagues) - min(v.score for v in colleagues) < 0.1


@languages
def test_a_reply_that_quotes_and_objects_is_never_held(shipped, lang):
    [verdict] = judge(shipped.but(hold_from={"*": 0.4}), lang, [f"> {SEXIST[lang]}\n\n{OBJECTION[lang]}"])
    assert verdict.action != "hold"


def test_the_screen_answers_for_harmless_german_posts_only(shipped):
    fine, bad = judge(shipped, "de", [FILLER["de"].format(""), f"{CHAT['de']} {SEXIST['de']}"])
    assert (fine.stages, bad.stages) == (["screen"], ["screen", "votes"])
    assert (fine.action, fine.labels["bin_one"]) == ("allow", False)


@languages
@pytest.mark.parametrize("expected", ["flag", "allow"])
def test_the_behavioural_suite(shipped, lang, expected):
    verdicts = judge(shipped, lang, [text for kind in BEHAVIOUR[lang][expected].values() for text in kind])
    right = sum((verdict.action == "allow") == (expected == "allow") for verdict in verdicts)
    print(f"{lang} {expected}: {right} of {len(verdicts)}")
    assert right >= 0.8 * len(verdicts)
