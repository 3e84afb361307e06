"""A moderator at a real browser."""

import base64
import json
import struct
import zlib
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from jurystream.console.accounts import Accounts
from jurystream.console.database import Database
from jurystream.servers.console import LocalConsole
from jurystream.settings import Settings
from jurystream.stream.clients import read_to_end
from tests.console.feed import Feed, serving
from tests.rig import cli, json_lines, until

MARKUP = '</div><script>document.title = "run"</script><img src=x onerror="document.title = 1">{{ 7 * 7 }}'
expect.set_options(timeout=60_000)


def grey_png(width, height):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header, rows = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0), (b"\0" + b"\x80" * width) * height
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + chunks).decode()


@pytest.fixture
def page(browser):
    """It fails a test in which a script breaks, the policy blocks something, or another host is asked."""
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on(
            "request", lambda asked: asked.url.startswith("http://127.0.0.1:") or faults.append(asked.url)
        )
        yield page
    assert faults == []


@pytest.fixture
def site(tmp_path):
    settings = Settings(data_dir=tmp_path, audit_share=0)
    with Database(settings) as database, serving(database, settings) as url:
        yield Feed(database, settings), url


def test_from_a_post_on_kafka_to_a_decision_on_kafka_by_keyboard_alone(rig, page, tmp_path):
    settings = rig.settings.but(data_dir=tmp_path, console_port=0, audit_share=1)
    cli(settings, "console", "add-user", "Moderator-1", stdin="a long enough password\n")
    with ExitStack() as stack:
        rig.worker(wait=False)
        console = stack.enter_context(LocalConsole(settings, tmp_path / "console.log"))
        page.goto(console.url)
        expect(page.get_by_label("Name")).to_be_focused()
        for words, key in ("moderator-1", "Tab"), ("a long enough password", "Enter"):
            page.keyboard.type(words)
            page.keyboard.press(key)
        expect(page.get_by_role("heading", name="All clear")).to_be_visible()

        def send(name, text):
            rig.produce(name.encode(), text and rig.post(name, text=text, parent="What came before."))
            rig.sender.flush()

        def press(key, then):
            page.keyboard.press(key)
            expect(page.locator(".desk")).to_contain_text(then)

        send("grave", "the thunder today.")
        expect(page.locator("mark")).to_contain_text("thunder")
        expect(page.locator("blockquote")).to_contain_text("What came before.")
        send("mild", "the sunny bus.")
        press("r", then="the sunny bus.")
        press("u", then="the thunder today.")
        press("2", then="Removed: threat")
        expect(page.locator("article")).to_contain_text("the sunny bus.")
        press("k", then="All clear")
        send("mild", "the sunny bus, edited.")
        expect(page.locator("article")).to_contain_text("Edited since it was kept")
        press("k", then="All clear")

        def decisions():
            found = [
                (x.key(), json.loads(x.value())) for x in read_to_end(settings, [settings.decisions_topic])
            ]
            return len(found) == 5 and sorted(found, key=lambda each: each[0])

        assert [
            (key, x["decision"], x["reasons"], x["action"], x["moderator"]) for key, x in until(decisions)
        ] == [
            (b"forum:grave", "remove", ["sexism"], "hold", "moderator-1"),
            (b"forum:grave", "undo", [], "hold", "moderator-1"),
            (b"forum:grave", "remove", ["threat"], "hold", "moderator-1"),
            (b"forum:mild", "keep", [], "allow", "moderator-1"),
            (b"forum:mild", "keep", [], "allow", "moderator-1"),
        ]
        send("mild", None)
        until(lambda: "sunny" not in page.request.get(f"{console.url}/decisions.jsonl").text())
        assert [x["text"] for x in json_lines(cli(settings, "console", "export").stdout)] == [
            "the thunder today."
        ]

        page.goto(f"{console.url}/try")
        expect(page.get_by_label("Comment")).to_be_focused()
        page.keyboard.type("the thunder today.")
        page.keyboard.press("Control+Enter")
        expect(page.locator("mark")).to_contain_text("thunder")
    assert "thunder" not in (tmp_path / "console.log").read_text()


def test_a_post_stays_text_on_every_page(site, page):
    feed, url = site
    post = {"parent": MARKUP, "meta": {MARKUP: MARKUP}, "format": "html"}
    feed.send(MARKUP, text=MARKUP, post=post, lang='"><b>', evidence={"start": 3, "end": 20})
    page.goto(url)
    expect(page.locator(".content > .words")).to_have_text(MARKUP)
    page.keyboard.press("1")
    expect(page.locator(".status")).to_contain_text("Removed: sexism")
    for path, shown in ("/", MARKUP), ("/decisions", MARKUP), ("/posts/1", MARKUP), ("/accuracy", '"><b>'):
        page.goto(url + path)
        expect(page.locator("main")).to_contain_text(shown)
        assert page.locator("main :is(script, img, b)").count() == 0


def test_html_reads_as_its_words_and_its_tags_stay_in_view(site, page):
    feed, url = site
    text = '<p title="An aside">Gr&uuml;&szlig;e &lt;b&gt;</p>'
    feed.take(feed.word("a", text=text, post={"format": "html"}), feed.word("b", text=text))
    page.goto(url)
    expect(page.locator("mark")).to_have_text('<p title="An aside">Grüße <b></p>')
    expect(page.locator(".tag")).to_have_text(['<p title="An aside">', "</p>"])
    page.keyboard.press("k")
    expect(page.locator("mark")).to_have_text(text)


def test_pictures_and_text_are_blurred_until_asked_for_and_none_comes_from_another_host(site, page):
    feed, url = site
    post = {"image": grey_png(200, 100), "image_url": "https://pictures.invalid/a.png"}
    evidence = {"start": 0, "end": 0, "picture": 0, "frame": 0, "box": (20, 10, 120, 60)}
    pictures = [{"field": "image", "status": "read", "width": 200, "height": 100}]
    feed.take(feed.word("a", post=post, evidence=evidence, pictures=pictures), feed.word("b", text="Next."))
    page.goto(url)
    picture, words = page.locator("article img"), page.locator("article .words")
    expect(picture).to_have_js_property("naturalWidth", 200)
    expect(page.locator(".address")).to_have_text(post["image_url"])
    assert page.locator(".picture rect").bounding_box()["width"] == pytest.approx(100, abs=4)
    expect(picture).not_to_have_css("filter", "none")
    expect(words).to_have_css("filter", "none")
    page.keyboard.press("b")
    page.reload()
    expect(words).not_to_have_css("filter", "none")
    page.keyboard.press("v")
    expect(picture).to_have_css("filter", "none")
    expect(words).to_have_css("filter", "none")
    page.keyboard.press("k")
    expect(words).to_have_text("Next.")
    expect(words).not_to_have_css("filter", "none")


def test_a_key_that_is_held_down_decides_one_post(site, page):
    feed, url = site
    feed.take(*(feed.word(name, text=f"Post {name}.") for name in "abc"))
    page.goto(url)
    page.keyboard.down("k")
    expect(page.locator("article")).to_contain_text("Post b.")
    page.keyboard.down("k")
    page.keyboard.up("k")
    page.keyboard.press("s")
    expect(page.locator("article")).to_contain_text("Post c.")
    assert feed.waiting() == 2


def test_a_post_that_was_edited_on_screen_is_shown_again_and_not_decided(site, page):
    feed, url = site
    feed.send("a", text="Before.")
    page.goto(url)
    feed.send("a", text="Long.\n" * 200 + "After.", revision=1, evidence={"start": 1200, "end": 1206})
    page.keyboard.press("k")
    expect(page.locator(".notice")).to_contain_text("edited or deleted")
    expect(page.locator(".notice")).to_be_in_viewport()
    expect(page.locator("mark")).to_have_text("After.")
    assert feed.waiting() == 1


def test_no_page_is_wider_than_a_phone(site, page):
    feed, url = site
    feed.take(*(feed.word(name * 200, text="W" * 3000, post={"parent": "W" * 500}) for name in "ab"))
    feed.seat().decide(feed.next().id, ["sexism"])
    page.set_viewport_size({"width": 340, "height": 700})
    for path in "/", "/decisions", "/posts/1", "/accuracy", "/try", "/missing", "/sign-in":
        if path == "/sign-in":
            Accounts(feed.database).add("a", "a long enough password")
        page.goto(url + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, path
        if path == "/":
            expect(page.get_by_text("Remove for")).to_be_in_viewport()
