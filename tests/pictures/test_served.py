"""Pictures on Triton: over Kafka, HTTP and the command line."""

import base64
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

from jurystream import Moderator
from jurystream.servers.api import LocalApi
from jurystream.servers.triton import LocalTriton
from tests.pictures.drawing import meme, page, saved
from tests.rig import cli, json_lines, kill, until

FINE, THREAT = "the sunny bus.", "the thunder today."


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "memes" / "old").mkdir(parents=True)
    (folder / "threat.JPG").write_bytes(saved(page(THREAT), "JPEG"))
    (folder.parent / "fine").write_bytes(meme(FINE))
    (folder.parent / "phone.heic").write_bytes(b"not read")
    (folder.parent / "notes.txt").write_text("no picture")
    (folder.parent / "._threat.JPG").write_bytes(b"a Mac's note")
    return folder.parent


@pytest.fixture
def site(folder):
    """It answers once its gate is open."""
    gate = threading.Event()

    class Slow(SimpleHTTPRequestHandler):
        def do_GET(self):
            gate.wait(200)
            super().do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Slow, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", gate
        gate.set()
        server.shutdown()


def test_text_passes_a_picture_on_the_same_partition(rig, site):
    address, gate = site
    rig.worker(image_urls=[address], image_timeout=200)
    rig.produce(b"m", rig.post("m", text=None, image_url=f"{address}old/threat.JPG"), partition=0)
    rig.produce(b"t", rig.post("t"), partition=0)
    rig.sender.flush()
    until(lambda: rig.missing() == {"forum:m"})
    gate.set()
    rig.accounted_for()
    label = dict(rig.labels())["forum:m"]
    assert (label["action"], label["pictures"][0]["status"], len(label["evidence"]["box"])) == (
        "hold",
        "read",
        4,
    )
    assert "thunder" not in str(label)


def test_a_picture_outlasts_the_death_of_its_model(rig, triton):
    rig.worker()
    kill(triton.watchdog.models["pictures"].process)
    rig.produce(b"m", rig.post("m", text=None, image=base64.b64encode(meme(THREAT)).decode()))
    rig.sender.flush()
    until(lambda: "waiting for Triton" in rig.workers[0].log.read_text())
    triton.restart()
    rig.accounted_for(dead=0)


def test_classify_takes_files_and_folders(served, folder):
    done = cli(served, "classify", folder, folder / "fine", "--lang", "de")
    verdicts = json_lines(done.stdout)
    assert [(os.path.relpath(v["id"], folder), v["action"], v["picture_texts"]) for v in verdicts] == [
        ("fine", "allow", [FINE]),
        ("old/threat.JPG", "hold", [THREAT]),
        ("phone.heic", "review", [""]),
        ("fine", "allow", [FINE]),
    ]
    assert "left out files that are no pictures: 1" in done.stderr


def test_send_takes_a_folder_unless_a_picture_would_not_fit(rig, folder):
    rig.worker()
    (large := folder / "zoo.png").write_bytes(meme(FINE) + bytes(1_600_000))
    assert "zoo.png" in cli(rig.settings, "send", folder, fails=True).stderr
    large.unlink()
    assert "Sent 3 posts" in cli(rig.settings, "send", folder, "--lang", "de").stderr
    until(lambda: len(rig.labels()) == 3)
    assert sorted(label["action"] for _, label in rig.labels()) == ["allow", "hold", "review"]


def test_http_takes_a_picture_that_is_larger_than_a_record(served, tmp_path):
    image = base64.b64encode(meme(THREAT) + bytes(4_000_000)).decode()
    with LocalApi(served.but(api_port=0), tmp_path / "api.log") as api:
        verdict = requests.post(
            f"{api.url}/v1/verdicts", json={"image": image, "lang": "de"}, timeout=200
        ).json()
    assert (verdict["action"], verdict["picture_texts"]) == ("hold", [THREAT])


def test_a_triton_without_the_recogniser_leaves_pictures_unread(plain, germs, tmp_path):
    with LocalTriton(tmp_path, plain.but(pictures=False, threads=1), [germs]) as server:
        assert len(server.stubs) == len(germs.models)
        with Moderator([germs.path], triton=server.address) as moderator:
            [verdict] = moderator.judge([{"image": meme(FINE)}])
    assert (verdict.status, verdict.action) == ("unread_picture", "review")
    assert "PICTURES=false" in verdict.pictures[0].cause
