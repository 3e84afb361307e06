import pytest

from jurystream.settings import SettingsError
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
    script = {text: {"votes": 0.9} for text in ("bad", "bad\nworse", "worse", "bad\nno")} | {
        "no": {"votes": 0.1}
    }
    verdicts, _ = judged("binary", script, ["> bad\nno", "> bad", "> bad\nworse"])
    assert [verdict.action for verdict in verdicts] == ["review", "review", "hold"]


def test_a_post_that_reports_or_condemns_is_never_held():
    intentions = {"direct": [0.8, 0.1, 0.1], "reported": [0.1, 0.8, 0.1], "either": [0.4, 0.3, 0.3]}
    script = {text: {"votes": 0.99, "intention": shares} for text, shares in intentions.items()}
    assert [v.action for v in judged("exist", script, script, "tweets")[0]] == ["hold", "review", "review"]


def test_a_likely_threat_is_held_at_any_threshold_unless_it_is_quoted_or_reported():
    threat = {"votes": 0.7, "kinds": [0.9, 0.2, 0.1], "stance": 0.9}
    script = {"threat": threat, "threat\nno": threat, "told": threat | {"stance": 0.2}, "no": {"votes": 0.1}}
    script["insult"] = threat | {"kinds": [0.1, 0.9, 0.1]}
    posts, bundle = ["threat", "> threat\nno", "told", "insult"], scripted("binary", without=())
    verdicts, _ = judged([bundle], script, posts, review_from="1", hold_from="1")
    assert [verdict.action for verdict in verdicts] == ["hold", "review", "review", "allow"]
    assert verdicts[0].kinds == {"threat": 0.7, "insult": 0.2, "prejudice": 0.1}
    assert verdicts[0].evidence.end == len("threat")
    wary = scripted("binary", without=(), actions={"threat": 0.9})
    assert judged([wary], script, ["threat"], review_from="1", hold_from="1")[0][0].action == "review"


def test_a_possible_threat_goes_to_review_unless_the_user_raised_the_threshold():
    script = {"veiled": {"votes": 0.3, "kinds": [0.25, 0, 0]}, "rude": {"votes": 0.3, "kinds": [0.1, 0.3, 0]}}
    bundle = scripted("binary", without=(), actions={"possible_threat": 0.2})
    for review, wanted in (("0.35", "review"), ("0.4", "review"), ("0.41", "allow")):
        verdicts, _ = judged([bundle], script, script, review_from=review)
        assert [verdict.action for verdict in verdicts] == [wanted, "allow"]


def test_a_stronger_passage_does_not_hide_a_threat():
    slur = {"votes": 0.95, "kinds": [0.1, 0.9, 0.1], "stance": 0.9}
    script = {"Slur.\nThreat": slur, "Slur.": slur, "Threat": {"votes": 0.9, "kinds": [0.9, 0.1, 0.1]}}
    bundle = scripted("binary", without=())
    [verdict], _ = judged([bundle], script, ["Slur. Threat"], review_from="1", hold_from="1")
    assert (verdict.action, verdict.kinds["threat"]) == ("hold", 0.9)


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
    ("settings", "cause"), [({"system": "uned-1"}, "runs jury, ficode"), ({"review_from": "0.9"}, "above")]
)
def test_settings_that_do_not_fit_the_bundle_fail(settings, cause):
    with pytest.raises(SettingsError, match=cause):
        judged("germs", {}, [], **settings)
