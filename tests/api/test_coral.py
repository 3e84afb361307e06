import pytest

from jurystream.messages import MAX_TEXT
from tests.api.caller import DOUBTFUL, FRENCH, HARMLESS, SECRET, SEXIST, coral_body, error_of, signature

FLAG = {"actions": [{"actionType": "FLAG", "reason": "COMMENT_DETECTED_TOXIC"}]}


def opinion(response):
    assert response.status_code == (200 if response.content else 204)
    return response.json() if response.content else None


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"<div>{HARMLESS}<br></div>", None),
        (f"<div><b>{SEXIST}</b><br></div>", FLAG | {"status": "SYSTEM_WITHHELD"}),
        (f"<blockquote>{SEXIST}</blockquote><div>{HARMLESS}</div>", FLAG),
        (f"<div>{FRENCH}</div>", FLAG),  # not scored is not allowed
        ("<div><br></div>", None),
    ],
)
def test_allow_is_no_opinion_review_a_flag_and_hold_withheld(api, body, expected):
    assert opinion(api.coral(body)) == expected


def test_a_comment_too_long_to_score_is_flagged(api):
    assert opinion(api.coral(HARMLESS + "<br>" * MAX_TEXT)) == FLAG


def test_a_phase_set_to_plain_text_keeps_its_angle_brackets(api):
    text = f"<i {SEXIST} >"
    assert opinion(api.coral(text)) is None
    assert opinion(api.coral(text, format="text"))


def test_any_of_the_signatures_may_match_any_of_the_secrets(api):
    assert api.coral(DOUBTFUL, secrets=["new", SECRET]).ok
    assert api.coral(f"{DOUBTFUL} Grüße 😀", secrets=["old"]).ok


@pytest.mark.parametrize(
    "header",
    [
        None,
        "sha256=",
        "sha256=ü",
        signature(coral_body(SEXIST), ["wrong"]),
        signature(coral_body(""), [SECRET]),
    ],
)
def test_a_request_that_coral_did_not_sign_is_refused(api, header):
    response = api.call("POST", "/coral", data=coral_body(SEXIST), headers={"X-Coral-Signature": header})
    assert error_of(response)["status"] == "PERMISSION_DENIED"


def test_a_signed_request_without_a_comment_is_not_allowed(api):
    body = b'{"type": "STORY_CREATED"}'
    response = api.call("POST", "/coral", data=body, headers={"X-Coral-Signature": signature(body, [SECRET])})
    assert error_of(response)["message"] == "comment: Field required"
