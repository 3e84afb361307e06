"""Our own readers, and the one in the manual, on labels that came out of order."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jurystream.cli.commands.watch import RecentPosts
from jurystream.messages import DeadLetter, Label
from jurystream.stream.clients import reader
from jurystream.stream.dead_letters import resend
from jurystream.stream.last_word import HEADER, Origin
from tests.rig import Rig, cli, json_lines, until

ROOT = Path(__file__).parents[2]
USUAL = Label.model_validate_json((ROOT / "tests/releases/0.1.0/label.jsonl").read_bytes().splitlines()[0])


@pytest.fixture
def rig(plain, kafka, tmp_path):
    with Rig(plain.but(kafka=kafka), tmp_path) as running:
        yield running


def test_an_overtaken_post_undoes_neither_its_edit_nor_its_deletion(rig):
    for name, action, origin in [
        ("edited", "hold", Origin(2, True, 20, 3, 0)),
        ("deleted", None, Origin(0, False, 21, 3, 1)),
        ("edited", "allow", Origin(1, True, 10, 0, 500)),
        ("deleted", "allow", Origin(1, True, 11, 0, 501)),
        ("old", "review", None),
    ]:
        value = action and USUAL.model_copy(update={"id": name, "action": action}).model_dump_json().encode()
        headers = origin and [(HEADER, origin.encode())]
        rig.sender.send(rig.settings.labels_topic, name.encode(), value, partition=0, headers=headers)
    rig.sender.flush()

    watched = cli(rig.settings, "watch", "--from-beginning", "--count", 3)
    assert [label["action"] for label in json_lines(watched.stdout)] == ["hold", "review"]
    assert "deleted: deleted" in watched.stderr

    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/messages.md").read_text("utf-8"), re.DOTALL)
    code = code.replace("127.0.0.1:9092", rig.settings.kafka).replace(
        "moderation.labels", rig.settings.labels_topic
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as consumer:
        lines = [consumer.stdout.readline() for _ in range(3)]
        consumer.kill()
    assert lines == ["edited hold\n", "deleted deleted\n", "old review\n"]


def test_watch_shows_the_very_text_that_was_judged_and_reads_no_further_for_one_that_is_not_there(rig):
    for text in "first", "edited", ["no text"], "later":
        rig.produce(None, rig.post(USUAL.id, text=text, revision=USUAL.revision), partition=0)
    rig.sender.flush()
    with reader(rig.settings, rig.settings.input_topics, from_start=True) as inputs:
        recent = RecentPosts(rig.settings, inputs)

        def post_at(offset):
            return recent.find(USUAL, Origin(USUAL.revision, True, 0, 0, offset))

        assert until(lambda: post_at(0)).text == "first"
        assert until(lambda: post_at(1)).text == "edited"
        assert post_at(2) is None
        assert inputs.poll(30).offset() == 3


def test_dead_letters_name_their_post_and_the_latest_for_a_place_counts(rig):
    place = {"topic": rig.settings.forum_topic, "partition": 0, "offset": 0}
    for name in "of the old topic", "of the new one":
        letter = DeadLetter(cause="not JSON", id=name, **place)
        rig.sender.send(rig.settings.dead_letters_topic, b"place", letter.model_dump_json().encode())
    rig.sender.flush()
    listed = json_lines(cli(rig.settings, "dead-letters").stdout)
    assert listed == [place | {"id": "of the new one", "cause": "not JSON"}]


def test_the_deletion_of_a_story_does_not_keep_a_post_from_being_sent_again(rig):
    rig.produce(b"3", rig.post(7), partition=0)
    rig.produce(b"7", None, partition=0)
    rig.sender.flush()
    assert [*resend(rig.settings, [(rig.settings.forum_topic, 0, 0)]).values()] == ["sent again"]


@pytest.mark.skipif(not shutil.which("kcat"), reason="kcat is not installed")
def test_a_header_that_is_not_utf8_does_not_stop_a_resend(rig):
    topic = rig.settings.forum_topic
    for number in range(100, 200):  # after which Python has optimised the call
        rig.produce(None, rig.post(number), partition=0)
    rig.sender.flush()
    kcat = ["kcat", "-b", rig.settings.kafka, "-P", "-t", topic, "-p", "0", "-H", b"gr\xf6\xdfe=1"]
    subprocess.run(kcat, input=rig.post(7) + b"\n", check=True)
    assert [*resend(rig.settings, [(topic, 0, 100)]).values()] == ["sent again"]
