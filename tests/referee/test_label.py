"""`label`, and what training makes of its output."""

import json
import random
from itertools import count

import numpy as np
import pytest

from jurystream import Moderator
from jurystream.cli import main
from jurystream.cli.commands import label
from jurystream.datasets.read import Reading, load_items
from jurystream.errors import JurystreamError
from jurystream.evaluation import picking
from jurystream.moderation.policy import Policy
from jurystream.moderation.reading import Reading as Scores
from jurystream.referee import client
from jurystream.referee.prompt import MAX_POST, QUESTIONS
from jurystream.settings import Settings
from jurystream_training.recipe import load_recipe
from jurystream_training.sources.row import key_of
from jurystream_training.split import _usable
from tests import tiny
from tests.referee.stand_in import Reply, StandIn, completion, from_table, saying
from tests.rig import json_lines
from tests.systems.scripted import scripted


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(label, "PAUSE", 0.001)
    monkeypatch.setattr(client, "REST", 0.001)
    with StandIn(saying(7)) as running:
        yield running


@pytest.fixture
def labelled(server, tmp_path):
    """Runs the command in this process, and gives all the rows of its output."""

    def run(texts, *options, **settings):
        posts = tiny.write_lines(tmp_path / "posts.jsonl", ({"text": x, "parent": "p"} for x in texts))
        args = main._parser().parse_args(["label", str(posts), "--out", str(run.out), *options])
        args.reading = Reading()
        label.run(args, Settings(**server.settings | settings))
        return json_lines(run.out.read_text())

    run.out = tmp_path / "labels.jsonl"
    return run


def texts(number):
    return [f"post {n}" for n in range(number)]


def test_each_text_is_graded_once_with_no_parent_and_marked_as_model_labelled(labelled, server, capsys):
    rows = labelled(["Schön so", " Schön  so", "b", " ", "x" * (MAX_POST + 1)], referee_in_flight=1)
    assert [asked.data for asked in server.asked] == [{"post": "Schön so"}, {"post": "b"}]
    assert [row["model_labelled"] for row in rows] == [dict.fromkeys(QUESTIONS, 7)] * 2
    assert rows[0]["labelled_by"].startswith("stand-in, policy ")
    assert "2 of 2 posts labelled, 200 tokens" in capsys.readouterr().err
    assert labelled.out.stat().st_mode & 0o077 == 0
    assert [item.share for item in load_items([labelled.out], Reading())] == [None, None]


@pytest.mark.parametrize(("cut", "again"), [(0, 0), (1, 0), (30, 1)])
def test_a_rerun_goes_on_after_an_outage_and_a_torn_row(labelled, server, cut, again):
    calls = count()
    server.answer = lambda asked: saying(1)(asked) if next(calls) < 10 else None
    with pytest.raises(JurystreamError, match=r"does not answer: no connection.*again"):
        labelled(texts(40))
    labelled.out.write_bytes(labelled.out.read_bytes()[: -cut or None])
    server.answer = saying(2)
    rows = labelled(texts(40))
    assert sorted(row["text"] for row in rows) == sorted(texts(40))
    assert sum(row["model_labelled"]["sexism"] == 2 for row in rows) == 30 + again


def test_a_passing_fault_is_tried_again_and_a_post_that_it_declines_is_left_out(labelled, server):
    calls = count()

    def answer(asked):
        if not next(calls):
            return Reply(429, headers={"Retry-After": "0"})
        return completion(None, refusal="no") if "bad" in asked.data["post"] else saying(1)(asked)

    server.answer = answer
    rows = labelled(["first", *(f"bad {n}" for n in range(30)), "last"], referee_in_flight=1)
    assert [row["text"] for row in rows] == ["first", "last"]


def test_a_wrong_key_ends_it_soon(labelled, server):
    server.answer = lambda _: Reply(401)
    with pytest.raises(JurystreamError, match="REFEREE_KEY"):
        labelled(texts(500), referee_in_flight=1)
    assert len(server.asked) == label.SUSPECT + 1


def test_it_adds_to_no_other_file_and_mixes_no_policies(labelled, tmp_path):
    labelled(["a"])
    (tmp_path / "rules").write_text("Be kind.")
    for options, settings in ([], {"referee_policy": tmp_path / "rules"}), (["--question", "Spam"], {}):
        with pytest.raises(JurystreamError, match="another model, policy or set of questions"):
            labelled(["b"], *options, **settings)
    for theirs in ("id,text\n1,a\n", "my notes", '{"text": "a"}'):
        labelled.out.write_text(theirs)
        with pytest.raises(JurystreamError, match="did not write this"):
            labelled(["b"])
        assert labelled.out.read_text() == theirs
    with pytest.raises(JurystreamError, match="needs a referee"):
        labelled(["b"], referee_url=None)


def test_the_stand_in_answers_from_a_table(labelled, server, tmp_path):
    (tmp_path / "table.tsv").write_text(f"key\tsexism threat\n{key_of('A  b')}\t81\n")
    server.answer = from_table(tmp_path / "table.tsv")
    rows = labelled(["a b", "unknown"], "--question", "threat", "--question", "sexism")
    assert [row["model_labelled"] for row in rows] == [{"threat": 1, "sexism": 8}]


def test_a_torn_post_is_worth_most_and_then_one_on_the_subject():
    sexism, subject = np.array([[0.5, 0.01, 0.01, 0.99], [0, 1, 0, 0]])[:, None, None].repeat(2, 2)
    reading = Scores({"sexism": sexism, "subject": subject}, np.ones(4, int), np.zeros(4, bool))
    torn, on_subject, *sure = picking.worth(Policy.of(scripted("binary").manifest, ["sexism"]), reading)
    assert torn > on_subject > max(sure) > 0


def test_posts_are_picked_by_their_worth_whatever_their_order(deciding, tmp_path, monkeypatch):
    def worth(policy, reading):
        return np.where(policy.decide(reading).actions > 0, 1, 1e-6)

    monkeypatch.setattr(picking, "worth", worth)
    rng, settings = random.Random(0), Settings(bundle=[str(deciding.path)], threads=1, cache_dir=tmp_path)
    posts = [{"text": f"{tiny.sentence(rng, n % 4 // 3 * 3)} {n}", "lang": "en"} for n in range(120)]
    items = list(load_items([tiny.write_lines(tmp_path / "posts.jsonl", posts)], Reading()))
    picked = [item.post.text for item in picking.pick(settings, items, 10)]
    with Moderator.of(settings) as moderator:
        verdicts = zip(posts, moderator.judge(posts), strict=True)
        flagged = {post["text"] for post, verdict in verdicts if verdict.action != "allow"}
    assert len(flagged & set(picked)) == 10 < len(flagged) < len(posts) / 2
    assert picked == [item.post.text for item in picking.pick(settings, items[::-1], 10)]


def test_training_takes_every_question_and_a_moderators_vote_wins(labelled, server, tmp_path):
    digits = dict.fromkeys(QUESTIONS, 0) | {"sexism": 9, "kinds.insult": 9, "toxicity": 9, "subject": 9}
    server.answer = lambda _: completion(json.dumps(digits))
    labelled(["both of them", "model only"], referee_in_flight=1)
    (tmp_path / "votes.csv").write_text("id,text,vote\n1,both  of them,no\n2,votes only,yes\n")

    def usable(question):
        items = load_items([labelled.out, tmp_path / "votes.csv"], Reading())
        return list(_usable(items, load_recipe("open").model_copy(update={"question": question})))

    model, both, votes = usable("sexism")
    assert (model.share, model.votes, model.soft["kinds"]["insult"], model.soft["stance"]["OWN"]) == (
        1,
        [],
        1,
        1,
    )
    assert model.soft.keys() == {"sexist", "kinds", "stance", *tiny.QUESTIONS}
    assert (both.share, both.soft["kinds"]["insult"], both.soft["toxicity"]["YES"]) == (0, 0, 1)
    assert votes.soft.keys() == {"sexist"}
    _, both, _ = usable("toxicity")
    assert (both.share, both.soft["toxicity"]["YES"]) == (1, 0)


def test_a_row_with_no_digit_is_refused(tmp_path):
    row = {"labelled_by": "x", "model_labelled": {"sexism": 0.5}, "text": "a"}
    with pytest.raises(JurystreamError, match="line 1: model_labelled must give each question a digit"):
        load_items([tiny.write_lines(tmp_path / "labels.jsonl", [row])], Reading())
