import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import openapi_spec_validator
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurystream.api.refusal import RefusedError
from jurystream.api.verdicts import MAX_POSTS, posts_of
from jurystream.backends.triton import Triton
from jurystream.messages import Post, Verdict
from jurystream.moderation.moderator import Moderator
from tests.api.caller import FRENCH, HARMLESS, KEY, SEXIST, error_of

POSTS = [
    {"id": 7, "text": SEXIST, "lang": "de", "meta": {"thread": 3}},
    {"id": "b", "text": f"<p>{HARMLESS}</p>", "lang": "es", "format": "html"},
    {"id": "c", "text": " "},
    {"id": "d", "text": FRENCH},
]


def test_a_list_gets_the_moderators_verdicts_in_order(api, served):
    async def judged():
        async with Triton.connect(served) as triton:
            return await Moderator.on(triton, served).judge_entries([(Post.of(p), "tweets") for p in POSTS])

    answers = [Verdict(**each) for each in api.verdicts(POSTS, params={"source": "tweets"}).json()]
    assert [(v.key, v.status, v.action) for v in answers] == [
        ("tweets:7", "scored", "hold"),
        ("tweets:b", "scored", "allow"),
        ("tweets:c", "empty", "allow"),
        ("tweets:d", "unsupported_language", "review"),
    ]
    for answer, direct in zip(answers, asyncio.run(judged()), strict=True):
        assert answer.score == pytest.approx(direct.score, abs=0.02)
        assert (answer.labels, answer.meta, answer.model) == (direct.labels, direct.meta, direct.model)


def test_one_post_needs_no_id_and_a_long_list_keeps_its_order(api):
    assert api.verdicts({"text": SEXIST, "lang": "de"}).json()["id"] == "0"
    assert api.verdicts([]).json() == []
    posts = [{"text": SEXIST if n % 7 == 0 else HARMLESS, "lang": "de"} for n in range(150)]
    assert [(v["id"], v["action"]) for v in api.verdicts(posts).json()] == [
        (str(n), "hold" if n % 7 == 0 else "allow") for n in range(150)
    ]


def test_callers_at_the_same_time_each_get_their_own_verdict(api):
    posts = [{"id": n, "text": [HARMLESS, SEXIST][n % 2], "lang": "de"} for n in range(32)]
    with ThreadPoolExecutor(16) as callers:
        answers = [response.json() for response in callers.map(api.verdicts, posts)]
    assert [(v["id"], v["action"]) for v in answers] == [
        (str(n), ["allow", "hold"][n % 2]) for n in range(32)
    ]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not JSON"),
        (b'{"text": "caf\xe9"}', 400, "not UTF-8"),
        (b'"hello"', 400, "not a JSON object"),
        (b'[{"text": "a"}, {"body": "b"}]', 400, "post 1: text: Field required"),
        (b"[" * 500_000, 400, "nested too deeply"),
        (b'{"text": "a", "meta": ' + b'{"a":' * 40 + b"1" + b"}" * 41, 400, "nested deeper"),
        (json.dumps({"text": "a" * 100_001}).encode(), 400, "text: String should have at most"),
        (json.dumps([{"text": "a"}] * (MAX_POSTS + 1)).encode(), 413, "the limit is 1000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_refused_with_its_cause(api, body, status, cause):
    response = api.verdicts(data=body)
    assert response.status_code == status
    assert cause in error_of(response)["message"]


@given(
    st.recursive(
        st.none() | st.integers() | st.text(max_size=5),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["id", "text"]), inner),
        max_leaves=6,
    )
)
def test_any_json_is_posts_or_a_refusal(value):
    try:
        assert len(posts_of(value)) == (len(value) if isinstance(value, list) else 1)
    except RefusedError as error:
        assert error.status == 400


def test_a_key_goes_as_a_bearer_token_or_as_perspective_sends_it(api):
    def status(**options):
        return api.call("POST", "/v1/verdicts", json={"text": ""}, **options).status_code

    assert status(headers={"Authorization": f"bearer {KEY}"}) == 200
    assert status(headers={"X-Goog-Api-Key": "other"}) == status(params={"key": KEY}) == 200
    assert status() == status(params={"key": KEY[:-1]}) == status(params={"key": "schlüssel"}) == 401
    assert status(headers={"Authorization": f"Basic {KEY}"}) == status(params={"key": ""}) == 401
    assert api.call("POST", "/v1alpha1/comments:analyze", json={}).status_code == 401


def test_the_openapi_document_is_valid_and_true_of_the_answers(api):
    document = api.get("/openapi.json").json()
    openapi_spec_validator.validate(document)
    for path, methods in document["paths"].items():
        [method] = methods
        assert str(api.call(method, path).status_code) in {"400", *methods[method]["responses"]}
    for path, response in [
        ("/v1/verdicts", api.verdicts(POSTS)),
        ("/v1/verdicts", api.verdicts({"text": SEXIST})),
        ("/v1/verdicts", api.verdicts({})),
        ("/v1alpha1/comments:analyze", api.analyze(SEXIST)),
        ("/v1alpha1/comments:analyze", api.analyze("")),
        ("/coral", api.coral(SEXIST)),
    ]:
        answer = document["paths"][path]["post"]["responses"][str(response.status_code)]
        schema = answer["content"]["application/json"]["schema"] | {"components": document["components"]}
        jsonschema.validate(response.json(), schema)
