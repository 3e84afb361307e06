import json

import httplib2
import pytest
from googleapiclient import discovery
from googleapiclient.errors import HttpError
from hypothesis import given
from hypothesis import strategies as st

from jurystream.api.perspective.analyze import in_utf16, request_of, response_to
from jurystream.api.perspective.batch import calls_of
from jurystream.api.refusal import RefusedError
from jurystream.messages import Verdict
from tests.api.caller import ENGLISH, FRENCH, GERMAN, HARMLESS, KEY, SEXIST, SPANISH, error_of

KINDS = {"threat": 0.9, "insult": 0.4, "prejudice": 0.05}
SEXIST_ONES = ["SEXISM", "SEXIST_THREAT", "SEXIST_INSULT", "PREJUDICE"]
USUAL_SIX = ["TOXICITY", "SEVERE_TOXICITY", "IDENTITY_ATTACK", "INSULT", "PROFANITY", "THREAT"]


def google(api, key=KEY):
    """With an HTTP client of its own, it looks for no credentials and no proxy."""
    return discovery.build(
        "commentanalyzer",
        "v1alpha1",
        developerKey=key,
        discoveryServiceUrl=f"{api.url}/$discovery/rest?version=v1alpha1",
        static_discovery=False,
        cache_discovery=False,
        http=httplib2.Http(proxy_info=None, timeout=60),
    )


def asking(text, attribute="SEXISM", **more):
    return {"comment": {"text": text}, "requestedAttributes": {attribute: {}}, **more}


def summary(answer, attribute="SEXISM"):
    return answer["attributeScores"][attribute]["summaryScore"]["value"]


def test_the_discovery_document_sends_clients_to_us_and_asks_for_no_credentials(api):
    document = api.get("/$discovery/rest", params={"version": "v1alpha1"}).json()
    assert document["rootUrl"] == f"{api.url}/"
    assert "auth" not in document
    assert "googleapis" not in json.dumps(document)


def test_googles_client_gets_scores_and_errors(api):
    with google(api) as client:
        answer = client.comments().analyze(body=asking(SEXIST, clientToken="t-1")).execute()
        with pytest.raises(HttpError, match="Unknown requested attribute: TOXICITY") as caught:
            client.comments().analyze(body=asking(SEXIST, "TOXICITY")).execute()
    [lang] = answer["languages"]
    score = {"value": pytest.approx(api.verdicts({"text": SEXIST, "lang": lang}).json()["score"], abs=0.01)}
    score["type"] = "PROBABILITY"
    spans = [{"begin": 0, "end": len(SEXIST), "score": score}]
    assert answer["attributeScores"] == {"SEXISM": {"spanScores": spans, "summaryScore": score}}
    assert answer["clientToken"] == "t-1"
    assert (caught.value.status_code, caught.value.error_details[0]["errorType"]) == (400, "INVALID_REQUEST")


def test_googles_client_sends_a_batch(api):
    texts = {f"ü {n}": [HARMLESS, f"{SEXIST} 😀", ""][n % 3] for n in range(40)}

    def batched(key):
        answers = {}
        with google(api, key) as client:
            batch = client.new_batch_http_request(lambda name, ok, error: answers.update({name: ok or error}))
            for name, text in texts.items():
                batch.add(client.comments().analyze(body=asking(text, clientToken=name)), request_id=name)
            batch.execute()
        return answers

    answers = batched(KEY)
    for name, text in texts.items():
        if text:
            assert (answers[name]["clientToken"], summary(answers[name]) > 0.5) == (name, text != HARMLESS)
        else:
            assert answers[name].error_details[0]["errorType"] == "COMMENT_EMPTY"
    with pytest.raises(HttpError, match="API_KEYS"):
        batched("wrong")


PIECES = [
    b"--b",
    b"--",
    b"\n",
    b"\r\n",
    b"\n\n",
    b"Content-ID: <\xff>",
    b"POST /v1alpha1/comments:analyze?key=%",
]
CALL = b"--b\nContent-ID: <x>\n\nPOST /v1alpha1/comments:analyze?key=k HTTP/1.1\n\n{}\n"


@given(st.lists(st.sampled_from([*PIECES, CALL]), max_size=8))
def test_any_batch_is_calls_or_a_refusal(pieces):
    try:
        calls = calls_of(b"".join([*pieces, b"--b--"]), 'multipart/mixed; boundary="b"')
    except RefusedError as error:
        assert error.status == 400
        assert set(pieces) != {CALL}
    else:
        assert set(pieces) != {CALL} or [(c.id, c.query, c.body) for c in calls] == [
            ("x", {"key": "k"}, b"{}")
        ] * len(pieces)


@pytest.mark.parametrize(
    ("call", "more"),
    [(CALL.replace(b"Content-ID", b"a:\n" * 50 + b"Content-ID"), ""), (CALL, ";" * 200)],
    ids="ab",
)
def test_a_batch_whose_headers_would_be_slow_to_parse_is_refused(call, more):
    with pytest.raises(RefusedError):
        calls_of(call + b"--b--", f"multipart/mixed; boundary=b{more}")


@pytest.mark.parametrize("locale", ["de", "en", "es", "fr", "pt"])
def test_corals_site_locale_yields_to_the_comments_own_language(api, locale):
    def used(text):
        answer = api.analyze(text, doNotStore=True, languages=[locale]).json()
        assert 0 <= summary(answer) <= 1
        return answer["languages"]

    assert [used(text) for text in (GERMAN, ENGLISH, SPANISH)] == [["de"], ["en"], ["es"]]
    assert used("ok 👍") == [locale if locale in ("de", "en", "es") else "de"]


@pytest.mark.parametrize(
    "text", ["Les femmes doivent rester à la cuisine et se taire.", "女人就应该待在厨房里"]
)
def test_the_sites_language_gets_no_score_for_a_short_comment_in_another(api, text):
    [detail] = error_of(api.analyze(text, languages=["es-MX"]))["details"]
    assert detail["errorType"] == "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE"
    assert api.coral(text, lang="de").json()["actions"]


@pytest.mark.parametrize(
    ("declared", "field"), [([], "detected"), (["en"], "detected"), (["fr"], "requested")]
)
def test_another_language_gets_perspectives_error_and_no_number(api, declared, field):
    assert error_of(api.analyze(FRENCH, languages=declared))["details"] == [
        {
            "@type": "type.googleapis.com/google.commentanalyzer.v1alpha1.Error",
            "errorType": "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
            "languageNotSupportedByAttributeError": {"attribute": "SEXISM", f"{field}Languages": ["fr"]},
        }
    ]
    assert api.analyze(FRENCH, dropUnsupportedAttributes=True).json()["attributeScores"] == {}


@pytest.mark.parametrize(
    ("text", "more", "kind"),
    [
        (" ", {}, "COMMENT_EMPTY"),
        ("\u200b", {}, "COMMENT_EMPTY"),
        ("ü" * 10_241, {}, "COMMENT_TOO_LONG"),
        (HARMLESS, {"attributes": []}, "NO_REQUESTED_ATTRIBUTES"),
        (HARMLESS, {"attributes": ["SEXISM", "TOXICITY"]}, "INVALID_REQUEST"),
        (HARMLESS, {"attributes": ["THREAT"]}, "INVALID_REQUEST"),  # these bundles have no attributes
        (HARMLESS, {"requestedAttributes": {"SEXISM": {"scoreType": "PERCENTILE"}}}, "INVALID_REQUEST"),
        (HARMLESS, {"comment": {"text": HARMLESS, "type": "HTML"}}, "INVALID_REQUEST"),
        (HARMLESS, {"comment": HARMLESS}, "INVALID_REQUEST"),
        (HARMLESS, {"languages": ["x" * 65]}, "INVALID_REQUEST"),
    ],
    ids=range(10),
)
def test_what_cannot_be_scored_gets_perspectives_error(api, text, more, kind):
    error = error_of(api.analyze(text, **more))
    assert (error["code"], error["status"], error["details"][0]["errorType"]) == (
        400,
        "INVALID_ARGUMENT",
        kind,
    )


def test_the_loose_forms_that_clients_send_are_understood(api):
    body = {
        "comment": {"text": f"{SEXIST} \ud83d"},
        "requested_attributes": {"SEXISM": None},
        "client_token": "t",
        "doNotStore": "true",
        "spanAnnotations": None,
        "languages": "de",
        "sessionId": "s",
    }
    answer = api.call("POST", "/v1alpha1/comments:analyze", params={"key": KEY}, json=body).json()
    assert (answer["clientToken"], summary(answer) > 0.5) == ("t", True)


def test_sentences_are_scored_and_placed_in_utf16_units(api):
    text = f"😀😀 {HARMLESS} {SEXIST}"
    scores = api.analyze(text, spanAnnotations=True).json()["attributeScores"]["SEXISM"]["spanScores"]
    units = text.encode("utf-16-le")
    found = {units[2 * s["begin"] : 2 * s["end"]].decode("utf-16-le"): s["score"]["value"] for s in scores}
    assert list(found) == [f"😀😀 {HARMLESS}", SEXIST]
    assert found[SEXIST] > found[f"😀😀 {HARMLESS}"]


@given(st.text(st.sampled_from("a\uffff\U00010000😀ü")), st.text(), st.text())
def test_a_span_covers_the_same_text_in_utf16(before, inside, after):
    [(begin, end)] = in_utf16(before + inside + after, [(len(before), len(before + inside))])
    assert (before + inside + after).encode("utf-16-le")[2 * begin : 2 * end].decode("utf-16-le") == inside


def test_behind_a_proxy_the_discovery_document_gives_the_proxys_address(bare):
    assert bare.get("/$discovery/rest").json()["rootUrl"] == "https://proxy.invalid/a/"


def test_a_deciding_bundle_gives_every_kind(bare):
    found = {}
    for text in (HARMLESS, "the stormy bus.", SEXIST):
        answer = bare.analyze(text, SEXIST_ONES).json()
        verdict = bare.verdicts({"text": text}).json()
        found[text] = [summary(answer, name) for name in SEXIST_ONES]
        assert found[text] == pytest.approx([verdict["score"], *map(verdict["kinds"].get, KINDS)], abs=0.01)
    assert [[score > 0.5 for score in scores] for scores in found.values()] == [
        [False, False, False, False],
        [True, False, True, False],
        [True, True, False, False],
    ]


def test_the_usual_request_gets_googles_attributes_whoever_the_target_is(bare):
    for text, abusive in [(HARMLESS, False), (SEXIST, True)]:
        answer = bare.analyze(text, USUAL_SIX, languages=["en"], doNotStore=True).json()
        found = {name.lower(): summary(answer, name) for name in answer["attributeScores"]}
        assert found == pytest.approx(bare.verdicts({"text": text}).json()["attributes"], abs=0.01)
        assert [score > 0.5 for score in found.values()] == [abusive] * 6


def scored(kinds, wanted, attributes=None, **more):
    verdict = Verdict.model_construct(
        status="scored", lang="en", score=0.7, kinds=kinds, attributes=attributes
    )
    body = json.dumps({"comment": {"text": "x"}, "requestedAttributes": wanted, **more}).encode()
    answer = response_to(request_of(body, SEXIST_ONES + USUAL_SIX), verdict, [((0, 1), verdict)]).model_dump()
    return {name: summary(answer, name) for name in answer["attributeScores"]}


def test_each_kind_is_an_attribute_and_a_threshold_leaves_low_scores_out():
    every = {name: {} for name in SEXIST_ONES}
    assert scored(KINDS, every) == dict(zip(SEXIST_ONES, [0.7, 0.9, 0.4, 0.05], strict=True))
    assert list(scored(KINDS, {name: {"scoreThreshold": 0.7} for name in every})) == SEXIST_ONES[:2]


def test_a_kind_of_sexism_never_stands_in_for_googles_attribute():
    assert scored(KINDS, {"THREAT": {}}, {"threat": 0.2}) == {"THREAT": 0.2}
    with pytest.raises(RefusedError, match="THREAT does not support request languages: en"):
        scored(KINDS, {"THREAT": {}})
    assert scored(KINDS, {"SEXISM": {}, "THREAT": {}}, dropUnsupportedAttributes=True) == {"SEXISM": 0.7}


def test_feedback_is_refused_since_nothing_would_keep_it(api):
    with google(api) as client, pytest.raises(HttpError, match="no suggested scores") as caught:
        client.comments().suggestscore(body={"comment": {"text": SEXIST}, "attributeScores": {}}).execute()
    assert caught.value.status_code == 501
