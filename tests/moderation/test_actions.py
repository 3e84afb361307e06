import numpy as np
import pytest

from jurystream.settings import Settings, SettingsError
from tests.systems.scripted import judged, scripted


def test_actions_follow_the_thresholds_and_only_flagged_posts_have_evidence():
    script = {"low": {"votes": 0.39}, "mid": {"votes": 0.4}, "high": {"votes": 0.8}}
    verdicts, _ = judged("binary", script, script)
    assert [(v.action, v.evidence and v.evidence.end) for v in verdicts] == [
        ("allow", None),
        ("review", 3),
        ("hold", 4),
    ]
    verdicts, _ = judged("binary", script, script, review_from="0.9,de=0.1", hold_from="de=0.9")
    assert {verdict.action for verdict in verdicts} == {"review"}


def test_unscored_posts_cost_no_model_call_and_carry_no_score():
    verdicts, calls = judged("germs", {}, [" ", {"text": "Salut", "lang": "fr", "meta": {"a": [1]}}])
    assert [(v.status, v.action) for v in verdicts] == [
        ("empty", "allow"),
        ("unsupported_language", "review"),
    ]
    assert all(v.score is v.labels is v.distribution is None for v in verdicts)
    assert (calls, verdicts[1].meta) == ({}, {"a": [1]})


def test_a_quote_is_held_only_for_the_authors_own_words():
    script = {"bad": {"votes": 0.9}, "worse": {"votes": 0.9}, "no": {"votes": 0.1}}
    verdicts, _ = judged("binary", script, ["> bad\nno", "> bad", "> bad\nworse"])
    assert [verdict.action for verdict in verdicts] == ["review", "review", "hold"]


def test_a_post_that_reports_or_condemns_is_never_held():
    intentions = {"direct": [0.8, 0.1, 0.1], "reported": [0.1, 0.8, 0.1], "either": [0.4, 0.3, 0.3]}
    script = {text: {"votes": 0.99, "intention": shares} for text, shares in intentions.items()}
    assert [v.action for v in judged("exist", script, script, "tweets")[0]] == ["hold", "review", "review"]


THREATS = {"questions": {"threat": {"review": 0.2, "hold": 0.6}}}
SLUR = {"votes": 0.95, "kinds": [0.1, 0.9, 0.1], "stance": 0.9}
THREAT = {"votes": 0.7, "kinds": [0.7, 0.2, 0.1], "stance": 0.9}


def test_a_threat_is_held_whatever_the_thresholds_for_sexism_unless_it_is_quoted_or_reported():
    script = {"threat": THREAT, "told": THREAT | {"stance": 0.2}, "No.": {"votes": 0.1}, "insult": SLUR}
    posts, bundle = ["threat", "> threat\nNo.", "told", "insult"], scripted("binary", (), actions=THREATS)
    verdicts, _ = judged([bundle], script, posts, review_from="1", hold_from="1")
    assert [verdict.action for verdict in verdicts] == ["hold", "review", "review", "allow"]
    assert verdicts[0].kinds == {"threat": 0.7, "insult": 0.2, "prejudice": 0.1}
    assert (verdicts[0].reasons, verdicts[0].attributes, verdicts[3].reasons) == (["threat"], None, [])
    assert judged([bundle], script, ["threat"], hold_from="threat=0.9")[0][0].action == "review"


def test_an_authors_own_threat_beside_a_stronger_quotation_is_held_and_is_the_evidence():
    script = {"A quoted slur.": SLUR | {"stance": 0.1}, "My own threat.": THREAT}
    text = "> A quoted slur.\nMy own threat."
    [verdict], _ = judged([scripted("binary", (), actions=THREATS)], script, [text])
    assert (verdict.action, text[verdict.evidence.start : verdict.evidence.end]) == ("hold", "My own threat.")


def test_company_excuses_a_passage_a_little_but_never_one_that_would_be_held():
    script = {"Some other words.": {"votes": 0.0}}
    for text, alone in (("This is mild.", 0.45), ("This is plain.", 0.7), ("This is grave.", 0.8)):
        script |= {text: {"votes": alone}, f"{text} in company": {"votes": 0.01}}
    posts = [f"This is {word}. Some other words." for word in ("mild", "plain", "grave")]
    assert [v.action for v in judged("binary", script, posts)[0]] == ["allow", "review", "review"]
    assert [v.action for v in judged("binary", script, posts, review_from=0.8)[0]] == [
        "allow",
        "allow",
        "review",
    ]


def test_a_new_question_takes_a_head_and_is_acted_on_when_asked_for():
    bundle, script = scripted("binary", further=["spam"]), {"a": {"votes": 0.1, "spam": 0.5}}
    [quiet], _ = judged([bundle], script, script)
    assert (quiet.action, quiet.attributes, quiet.reasons) == ("allow", {"spam": 0.5}, [])
    [flagged], _ = judged([bundle], script, script, act_on="sexism,SPAM")
    assert (flagged.action, flagged.reasons, flagged.labels) == ("review", ["spam"], {"sexist": False})
    assert judged([bundle], script, script, act_on="spam", review_from="spam=0.6")[0][0].action == "allow"


def test_a_plain_threshold_is_refused_where_sexism_is_not_acted_on():
    with pytest.raises(SettingsError, match=r"as in spam=0\.7"):
        judged([scripted("binary", further=["spam"])], {}, [], act_on="spam", review_from=0.5)


def test_the_action_for_a_language_that_no_bundle_reads_can_be_set():
    [verdict], _ = judged("binary", {}, [{"text": "Hej", "lang": "sv"}], unread_action="hold")
    assert (verdict.status, verdict.action, verdict.score) == ("unsupported_language", "hold", None)


def test_no_text_goes_through_an_encoder_twice():
    script = {"One is here.": {"votes": 0.9}, "Two is there.": {"votes": 0.5}}
    bundle = scripted("binary", later=["second"], gates={"unsure": {"second": {"above": 0.1}}})
    _, calls = judged([bundle], script, [" ".join(script), *script, *script, "> " + " ".join(script)])
    assert sorted(calls["votes"]) == sorted(calls["second"]) == sorted([*script, "\n".join(script)])


@pytest.mark.parametrize("seed", range(12))
def test_in_any_company_no_text_is_read_twice_and_no_held_sentence_is_allowed(seed):
    rng, sentences = np.random.default_rng(seed), [f"This is sentence number {x}x." for x in "abcdefgh"]
    script = {
        text: dict(zip(("votes", "second"), rng.random(2) ** power, strict=True))
        for each in sentences
        for text, power in ((each, 2), (f"{each} in company", 6))
    }
    script[sentences[0]] = {"votes": 0.9, "second": 0.9}
    unsure = {"second": {"above": rng.random() / 4, "weight": rng.random()}}
    bundle = scripted("binary", later=unsure, gates={"unsure": unsure})
    lines = [rng.choice(sentences, rng.integers(1, 6)).tolist() for _ in range(40)]
    posts = ["\n".join(rng.choice(["", "", "> "]) + line for line in each) for each in lines]
    verdicts, calls = judged([bundle], script, [*sentences, *posts])
    assert all(len(texts) == len(set(texts)) for texts in calls.values())
    held = {text for text, verdict in zip(sentences, verdicts, strict=False) if verdict.action == "hold"}
    assert sentences[0] in held
    for each, post, verdict in zip(lines, posts, verdicts[len(sentences) :], strict=True):
        assert verdict.action != "allow" or held.isdisjoint(each)
        assert verdict == judged([bundle], script, [post])[0][0]


def test_the_default_questions_suit_a_research_bundle_in_either_order():
    script = {"a": {"votes": [0, 0, 0, 0, 1]}}
    assert judged("germs", script, script, act_on="threat,sexism")[0][0].reasons == ["sexism"]


def test_one_question_can_be_tried_while_others_have_thresholds():
    settings = Settings(act_on="sexism,spam", review_from="0.3,spam=0.6", hold_from="sexism=0.9")
    spam = settings.acting_only_on("spam")
    assert (spam.act_on, spam.review_from, spam.hold_from) == (["spam"], {"spam": 0.6}, {})


def test_the_deciding_bundle_gives_the_action_and_the_research_bundle_the_labels():
    script = {"a": {"binary.votes": 0.1, "germs.votes": [0, 0, 1, 0, 0], "exist.votes": 0.9}}
    bundles = [
        scripted("germs"),
        scripted("binary", languages=["de", "en"]),
        scripted("exist", languages=["es"]),
    ]
    german, english, spanish = judged(
        bundles, script, [{"text": "a", "lang": x} for x in ("de", "en", "es")]
    )[0]
    assert (german.action, german.score, german.labels["bin_all"]) == ("allow", 0.1, True)
    assert (german.action_model, german.model) == (
        f"binary@{bundles[1].digest}",
        f"germs/jury@{bundles[0].digest}",
    )
    assert german.distribution.expected["dist_bin"]["1"] == 1
    assert (english.labels, english.distribution.expected["sexist"]["YES"]) == ({"sexist": False}, 0.1)
    assert (spanish.action, spanish.kinds, spanish.action_model[:6]) == ("review", None, "exist@")


def test_two_deciding_bundles_for_one_language_are_refused():
    with pytest.raises(SettingsError, match="binary and ours: name only one"):
        judged([scripted("binary"), scripted("binary", name="ours")], {}, [])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"system": "uned-1"}, "runs jury, ficode"),
        ({"review_from": "0.9"}, "above"),
        ({"act_on": "sexism,toxicity"}, "toxicity, but germs has only sexism"),
        ({"review_from": "toxicity=0.3"}, "ACT_ON has no such question"),
    ],
)
def test_settings_that_do_not_fit_the_bundle_fail(settings, cause):
    with pytest.raises(SettingsError, match=cause):
        judged("germs", {}, [], **settings)
