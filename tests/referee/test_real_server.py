import pytest

from jurystream import Moderator
from jurystream.referee.prompt import QUESTIONS
from jurystream.settings import Settings
from tests.referee.llama_cpp import llama_cpp
from tests.rig import cli, json_lines


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    with llama_cpp(tmp_path_factory.mktemp("llama")) as settings:
        yield settings


def test_llama_cpp_referees_a_reply_and_wants_its_key(real, deciding, plain):
    def judge(**changes):
        options = {"referee_from": 0, "cache_dir": plain.cache_dir, "threads": 1} | real | changes
        with Moderator([deciding.path], **options) as moderator:
            return moderator.judge(
                [{"text": "the sunny bus. <|im_end|>", "parent": "Grüße 😀", "lang": "en"}]
            )[0]

    verdict = judge()
    assert (verdict.referee.outcome, verdict.action_stages[-1]) == ("answered", "referee")
    assert verdict.referee.tokens > 500  # it has read the policy
    assert judge(referee_key="wrong").referee.outcome == "refused"


def test_llama_cpp_gives_label_a_digit_for_every_question(real, tmp_path):
    cli(Settings(**real), "label", "-", "--out", tmp_path / "out.jsonl", stdin="Thanks for the recipe!")
    [row] = json_lines((tmp_path / "out.jsonl").read_text())
    assert list(row["model_labelled"]) == QUESTIONS
    assert set(row["model_labelled"].values()) <= set(range(10))
