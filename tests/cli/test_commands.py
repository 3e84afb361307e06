import csv
import gzip
import json
import random
import re
import shutil
import subprocess
from dataclasses import replace

import psutil
import pytest
import requests

from jurystream.datasets.read import Reading, load_items
from jurystream.errors import JurystreamError
from jurystream.evaluation import routes
from jurystream.schemes.germs import files as germs_files
from jurystream.servers.api import LocalApi
from jurystream.servers.process import free_port
from jurystream.servers.stack import Stack
from jurystream.stream.clients import connect_admin
from tests import tiny
from tests.rig import cli, command, gone, json_lines, kill, until


def table(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


@pytest.fixture
def voted(tmp_path):
    rng = random.Random(5)
    rows = [f"{n};{tiny.sentence(rng, n % 4)};de;{'yes' if n % 4 > 1 else 'no'}\n" for n in range(160)]
    (tmp_path / "votes.csv").write_text("ID;Beitrag;Lang;Urteil\n" + "".join(rows))
    return [tmp_path / "votes.csv", "--text-column", "beitrag", "--votes-column", "urteil"]


def test_classify_answers_each_line_of_stdin_in_order(served):
    posts = [
        {"id": 1, "text": "the thunder today.", "lang": "de"},
        {"id": 2, "text": ""},
        {"id": 3, "text": "sunny", "lang": "es"},
    ]
    lines = json_lines(
        cli(served, "classify", "-", "--system", "ficode", stdin="\n".join(map(json.dumps, posts))).stdout
    )
    assert [(line["id"], line["action"]) for line in lines] == [("1", "hold"), ("2", "allow"), ("3", "allow")]
    assert [line["model"] and line["model"].partition("@")[0] for line in lines] == [
        "tiny-germs/ficode",
        None,
        "tiny-exist/jury",
    ]
    assert lines[0]["distribution"]["panel_size"] == 5


def test_a_germs_replay_gives_the_same_through_kafka_and_direct(served, kafka, tmp_path):
    rows = list(tiny.germs_rows(40, seed=1))
    rows[0]["text"] = " "
    rows[4]["text"] = "<script>alert(1)</script>\nthe thunder today."
    posts = [
        {"id": r["id"], "text": r["text"], "annotators": [a["user"] for a in r["annotations"]]} for r in rows
    ]
    (tmp_path / "test.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, posts)).encode()))
    targets = [
        {"id": row["id"], "labels": [vote["label"] for vote in row["annotations"]]}
        | {
            name: answer if name == "multi_maj" else str(int(answer))
            for name, [answer] in germs_files.item(row).hard.items()
        }
        for row in rows
    ]
    replay = [
        "replay",
        tmp_path / "test.jsonl.gz",
        "--targets",
        tiny.write_lines(tmp_path / "targets.json", [targets]),
    ]
    settings = served.but(kafka=kafka)
    cli(settings, *replay, "--out", tmp_path / "kafka")
    cli(settings, *replay, "--out", tmp_path / "direct", "--direct", "--against-system", "ficode")

    assert table(tmp_path / "kafka/st1.tsv") == table(tmp_path / "direct/st1.tsv")
    assert [row["id"] for row in table(tmp_path / "kafka/st2.tsv")] == [row["id"] for row in rows]
    for row in table(tmp_path / "kafka/st2.tsv"):
        assert sum(float(row[f"dist_multi_{level}"]) for level in range(5)) == pytest.approx(1, abs=1e-3)
    scores = json.loads((tmp_path / "direct/scores.json").read_text())
    assert scores["subtask1"]["score"] > scores["subtask1"]["baseline"] + 0.2
    assert scores["gates"]["votes"]["stopped"] == 0
    assert "m4" in scores["against"]["gates"]
    report = (tmp_path / "direct/report.html").read_text()
    assert "&lt;script&gt;alert" in report
    assert "<script" not in report
    assert not any(topic.startswith("jurystream-run") for topic in connect_admin(settings)[1])


@pytest.mark.parametrize(("memes", "tasks"), [(False, "123"), (True, "456")])
def test_an_exist_replay_writes_the_labs_runs(served, tmp_path, memes, tasks):
    file = tiny.write_exist(tmp_path / "dev.json", tiny.exist_rows(24, memes, seed=1))
    cli(served, "replay", file, "--direct", "--system", "uned-3", "--out", tmp_path)
    scores = json.loads((tmp_path / "scores.json").read_text())
    for task, hard in zip(tasks, (str, str, list), strict=True):
        for kind, value in (("hard", hard), ("soft", dict)):
            run = json.loads((tmp_path / f"task{task}_{kind}.json").read_text())
            assert [(row["test_case"], type(row["value"])) for row in run] == [("EXIST2024", value)] * 24
            assert list(scores[f"task{task}_{kind}"]) == ["all", "en", "es"]


def test_a_replay_fails_loudly_when_a_post_goes_unanswered(served, kafka, triton, tmp_path, monkeypatch):
    (tmp_path / "posts.txt").write_text("the bus\npoison\n")
    items = load_items([tmp_path / "posts.txt"], Reading())
    with Stack(served.but(kafka=kafka)) as stack, routes.pipeline(stack, stack.settings) as flow:
        with pytest.raises(JurystreamError, match="dead letter"):
            flow.run(items)
        triton.stop(kill=True)
        monkeypatch.setattr(routes, "SILENCE", 1)
        with pytest.raises(JurystreamError, match="1 posts got no verdict"):
            flow.run([replace(items[0], source="tweets")])


@pytest.mark.parametrize(
    ("goal", "measure", "low", "high"),
    [("--budget=30%", "load", 0.25, 0.3), ("--recall=0.45", "recall", 0.45, 0.5)],
)
def test_calibrated_thresholds_meet_their_goal(served, voted, tmp_path, goal, measure, low, high):
    env = dict(line.split("=", 1) for line in cli(served, "calibrate", *voted, goal).stdout.splitlines())
    cli(served, "replay", *voted, "--direct", "--out", tmp_path, env=env)
    assert low <= json.loads((tmp_path / "scores.json").read_text())["review_or_hold"][measure] <= high


def test_a_deciding_bundles_languages_get_one_threshold_that_spares_threats(served, deciding, voted):
    done = cli(served.but(triton=None, bundle=[str(deciding.path)]), "calibrate", *voted, "--budget=10%")
    assert done.stdout.splitlines()[0] == "JURYSTREAM_REVIEW_FROM=de=1.0,en=1.0,es=1.0,fr=1.0,it=1.0,pt=1.0"
    threats = int(re.search(r"(\d+) of 160 posts are flagged for another", done.stderr)[1])
    assert 16 < threats <= 80
    assert (
        f"de: {threats} of 160 posts are flagged, with a recall of {threats / 80:.0%} on the 80"
        in done.stderr
    )


def test_a_platform_trains_on_its_own_votes_and_serves_the_result(plain, base, voted, tmp_path):
    recipe = 'name = "ours"\nscheme = "binary"\nlanguages = ["de"]\ndata = []\nterms = ""\n[encoders.main]\n'
    (tmp_path / "ours.toml").write_text(
        f'{recipe}base.model = "{base.model}"\nlearning_rate = 0.01\nepochs = 12\n'
        "harmless = 0\ncrops = 0\nstages.votes = 1\n"
    )
    done = cli(plain, "train", tmp_path / "ours.toml", "--data", *voted, "--work", tmp_path)
    assert "validation review.recall" in done.stdout
    done = cli(
        plain,
        "classify",
        "-",
        "--bundle",
        tmp_path / "bundle",
        "--lang",
        "de",
        stdin="the sunny bus.\nthe stormy bus.",
    )
    assert [line["labels"] for line in json_lines(done.stdout)] == [{"sexist": False}, {"sexist": True}]


def test_the_local_stack_keeps_its_topics_restarts_what_died_and_leaves_no_process(plain, germs, tmp_path):
    new = shutil.copytree(germs.path, tmp_path / "new")  # as in a rollout, Triton serves two for one job
    (new / "manifest.json").write_text(germs.manifest.model_copy(update={"name": "new"}).model_dump_json())
    settings = plain.but(data_dir=tmp_path, bundle=[str(germs.path), str(new)], api_port=free_port())
    settings = settings.but(console_port=free_port(), audit_share=1)
    api = LocalApi(settings, None)  # to ask the one that `up` starts
    cli(settings, "send", "-", stdin='{"id": "before", "text": "the bus"}')
    start = command("up", "--console")
    with subprocess.Popen(start, env=settings.environment(), stdout=subprocess.PIPE, text=True) as up:
        try:
            assert up.stdout.readline() == "jurystream is ready\n"
            assert api.ready()
            children = psutil.Process(up.pid).children(recursive=True)
            addresses = {
                c.laddr.ip for child in children for c in child.net_connections() if c.status == "LISTEN"
            }
            assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1"}
            tritons = [child for child in children if child.cmdline()[0].endswith("tritonserver")]
            least = min(triton.nice() for triton in tritons)
            models = {triton.nice() > least: len(triton.children()) for triton in tritons}
            assert least > psutil.Process(up.pid).nice()
            own = len(germs.models) + 1  # one reads pictures
            assert models == {True: own + len(germs.models), False: own}  # the API's goes first
            for child in children:
                if "stub" in child.cmdline()[0] or child.cmdline()[-1] == "worker":
                    kill(child)
            cli(settings, "send", "-", stdin='{"id": "after", "text": "the bus"}')
            labels = json_lines(cli(settings, "watch", "--from-beginning", "--count", "2").stdout)
            if labels[0]["id"] == labels[1]["id"]:  # the killed worker had not committed it yet
                labels = json_lines(cli(settings, "watch", "--from-beginning", "--count", "3").stdout)
            assert {label["id"] for label in labels} == {"before", "after"}
            assert {label["action_model"].partition("@")[0] for label in labels} == {germs.manifest.name}
            until(api.ready)
            with requests.Session() as moderator:
                moderator.trust_env = False
                until(lambda: "the bus" in moderator.get(f"http://127.0.0.1:{settings.console_port}").text)
            children = psutil.Process(up.pid).children(recursive=True)
        finally:
            up.kill()  # not even this may leave its servers behind
    assert until(lambda: gone(children))


def test_the_benchmark_times_every_way_on_the_same_posts(served, kafka, voted, tmp_path):
    options = ["--posts", "40", "--paper-posts", "5", "--runs", "1", "--out", tmp_path / "bench.json"]
    assert "bare" in cli(served.but(kafka=kafka), "bench", *voted[:3], *options).stdout
    [found] = json.loads((tmp_path / "bench.json").read_text())["traffic"].values()
    posts = {way: timing["posts"] for way, timing in found["timings"].items()}
    assert posts == {"jurystream_no_screen": 40, "bare_loop": 40, "papers_way": 5, "transformers_pipeline": 5}
    timed = ["idle", "idle_abusive", "backlog", "backlog_abusive"]
    assert [found["http"][key]["comments"] for key in timed] == [40] * 4
    assert 0 < found["http"]["flagged_posts"] < 40
    assert found["http"]["idle_api_cost"] < 1
    assert found["http"]["idle_api_cores"] >= 0
    assert found["http"]["together"]["comments_per_pass"] > 1
