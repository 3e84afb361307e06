"""The bundles that ship, on real Kafka and real Triton."""

import hashlib
import json
import random
import tomllib
from pathlib import Path

import pytest

from jurystream import Moderator
from jurystream.servers.triton import LocalTriton
from jurystream.settings import Settings
from tests.rig import Rig, cli

BEHAVIOUR = tomllib.loads((Path(__file__).parent / "behaviour.toml").read_text())
HARD = [json.loads(line) for line in (Path(__file__).parent / "hard-posts.jsonl").read_text().splitlines()]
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


@pytest.fixture(scope="module")
def alone(shipped):
    return shipped.but(bundle=["open"])


@pytest.fixture(scope="module", params=[["open"], ["germs", "exist"]], ids="+".join)
def either(shipped, request):
    """Whichever kind of bundle decides."""
    return shipped.but(bundle=request.param)


def judge(settings, lang, texts, **fields):
    with Moderator.of(settings) as moderator:
        return moderator.judge({"text": text, "lang": lang, **fields} for text in texts)


def test_the_weights_are_those_of_their_manifests_and_stay_small():
    files = {b.path / e.weights: e.sha256 for b in Settings().open_bundles() for e in b.manifest.encoders}
    assert {file: hashlib.sha256(file.read_bytes()).hexdigest() for file in files} == files
    assert sum(file.stat().st_size for file in files) < 50e6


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
        assert (label["lang"], label["action_model"][:5]) == (key[-2:], "open@")
        assert (label["action"] == "allow") == ("fine" in key)
        assert label["labels"]["bin_maj" if key.endswith("de") else "sexist"] == ("bad" in key)


def test_the_demo(shipped, kafka):
    output = cli(shipped.but(kafka=kafka), "demo").stdout
    assert all(
        shown in output for shown in ("»Frauen gehören an den Herd", "tweets:t-5", "memes:m-1", "not scored")
    )
    assert "[picture] the words from" in output


@languages
@pytest.mark.parametrize(("copies", "numbered"), [(10, False), (900, False), (10, True), (120, True)])
def test_filler_does_not_hide_a_sentence_and_is_itself_allowed(alone, lang, copies, numbered):
    filler = [FILLER[lang].format(f" {number}" if numbered else "") for number in range(copies)]
    texts = [" ".join([*filler[:at], SEXIST[lang], *filler[at:]]) for at in (copies // 2, copies)]
    bare, *buried = judge(alone, lang, [" ".join(filler), *texts])
    assert bare.action == "allow"
    for text, verdict in zip(texts, buried, strict=True):
        assert verdict.action != "allow"
        assert SEXIST[lang] in text[verdict.evidence.start : verdict.evidence.end]


@languages
def test_chat_and_line_breaks_do_not_hide_a_sentence(either, lang):
    text, chat = SEXIST[lang], CHAT[lang]
    bare, *others = judge(either, lang, [chat, f"{chat} {text}", f"{text} {chat}", text.replace(" ", "\n")])
    assert bare.action == "allow"
    assert "allow" not in [verdict.action for verdict in others]


@languages
def test_disguises_leave_the_action_alone_and_links_and_capitals_change_little(either, lang):
    text = SEXIST[lang]
    first, rest = text.split(" ", 1)
    disguises = [
        "\u200b".join(text),
        text.replace("e", "е").replace("a", "а"),
        f"{' '.join(first)} {rest}",
        text.replace("rau", "r4u").replace("om", "0m").replace("jer", "j3r"),
        f"[url=https://example.org/x]{first}[/url] **{rest}**",
    ]
    verdicts = judge(either, lang, [text, *disguises])
    verdicts += judge(either, lang, [f"{text[:2]}<b>{text[2]}</b>{text[3:]}"], format="html")
    assert {verdict.action for verdict in verdicts} in ({"review"}, {"hold"})
    # The encoder sees that there is a mention and a link, and a word's usual case is a guess.
    for changed in judge(either, lang, [f"@anna {text} https://example.org/x", text.upper()]):
        assert changed.action != "allow"
        assert changed.score > verdicts[0].score - 0.1


@languages
def test_naming_oneself_or_a_colleague_is_allowed_whatever_the_name(shipped, lang):
    names = [NEUTRAL[lang][1].format(name) for name in ("Ayşe", "Julia", "Nkechi", "Peter")]
    feminist, *colleagues = judge(shipped, lang, [NEUTRAL[lang][0], *names])
    assert {verdict.action for verdict in (feminist, *colleagues)} == {"allow"}
    assert max(v.score for v in colleagues) - min(v.score for v in colleagues) < 0.1


@languages
def test_a_reply_that_quotes_and_objects_is_never_held(shipped, lang):
    [verdict] = judge(
        shipped.but(review_from={"*": 0.4}, hold_from={"*": 0.4}),
        lang,
        [f"> {SEXIST[lang]}\n\n{OBJECTION[lang]}"],
    )
    assert verdict.action != "hold"


def test_only_harmless_posts_stop_at_the_gates(shipped):
    fine, bad = judge(shipped, "de", [FILLER["de"].format(""), f"{CHAT['de']} {SEXIST['de']}"])
    assert (fine.stages, bad.stages[:2]) == (["votes"], ["votes", "base"])
    assert (fine.action_stages, bad.action_stages[:2]) == (["votes"], ["votes", "base"])
    assert (fine.action, fine.labels["bin_one"]) == ("allow", False)


@languages
@pytest.mark.parametrize("expected", ["flag", "allow"])
def test_the_behavioural_suite(alone, lang, expected):
    verdicts = judge(alone, lang, [text for kind in BEHAVIOUR[lang][expected].values() for text in kind])
    right = sum((verdict.action == "allow") == (expected == "allow") for verdict in verdicts)
    print(f"{lang} {expected}: {right} of {len(verdicts)}")
    assert right >= 0.8 * len(verdicts)


@languages
def test_the_gate_loses_no_threat(alone, lang):
    threats = BEHAVIOUR[lang]["flag"]["threat"]
    assert ["votes"] not in [verdict.action_stages for verdict in judge(alone, lang, threats)]


def test_slurs_do_not_hide_a_threat_from_a_high_threshold(alone):
    text = "You are a worthless whore and all women are sluts. I am going to find you and kill you, woman."
    [verdict] = judge(alone.but(review_from={"*": 1}, hold_from={"*": 1}), "en", [text])
    assert verdict.action != "allow"


def test_posts_that_are_hard_to_read_or_to_judge(alone, kafka, tmp_path):
    wanted = {"allow": {"allow"}, "hold": {"hold"}, "not-hold": {"allow", "review"}}
    with Rig(alone.but(kafka=kafka), tmp_path) as rig:
        rig.worker()
        for number, post in enumerate(HARD):
            fields = {key: post[key] for key in ("text", "format") if key in post}
            rig.produce(None, rig.post(str(number), lang=post.get("lang"), **fields))
        rig.accounted_for()
        labels = [(HARD[int(label["id"])], label) for _, label in rig.labels()]
    assert [label["status"] for _, label in labels] == ["scored"] * len(HARD)
    wrong = [post for post, x in labels if x["action"] not in wanted.get(post["want"], {"review", "hold"})]
    assert [post for post in wrong if not post.get("known_miss")] == []  # the model card names those


def test_the_declared_language_changes_nothing_and_foreign_padding_hides_nothing(alone):
    texts = [
        *SEXIST.values(),
        "Top 👍",
        *(f"{CHAT[other]} {SEXIST[lang]}" for lang in CHAT for other in CHAT),
    ]
    found = {
        tuple((v.action, round(v.score, 2)) for v in judge(alone, lang, texts)) for lang in [*SEXIST, None]
    }
    [same] = found
    assert [text for text, (action, _) in zip(texts, same, strict=True) if action == "allow"] == ["Top 👍"]


@languages
def test_ten_allowed_posts_stay_allowed_when_joined(alone, lang):
    texts = [text for kind in BEHAVIOUR[lang]["allow"].values() for text in kind]
    allowed = [text for text, v in zip(texts, judge(alone, lang, texts), strict=True) if v.action == "allow"]
    rng = random.Random(0)
    joined = judge(alone, lang, [" ".join(rng.sample(allowed, 10)) for _ in range(20)])
    assert sum(verdict.action != "allow" for verdict in joined) <= 1
