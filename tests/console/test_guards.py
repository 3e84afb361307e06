"""Who gets in, and what bad input is told."""

import base64
import re
import threading
from contextlib import ExitStack
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from ipaddress import ip_network

import pytest
import requests

from jurystream.console import accounts as accounts_module
from jurystream.console.accounts import AccountError, Accounts
from jurystream.console.database import Database
from jurystream.console.web.guard import Guard
from jurystream.settings import Settings
from tests.console.feed import Feed, serving

PASSWORD = "a long enough password"
PRIVATE = ["/", "/decisions", "/decisions.jsonl", "/accuracy", "/accuracy.csv", "/try", "/posts/1"]
PRIVATE += ["/posts/1/pictures/0"]


class Site(requests.Session):
    def __init__(self, url, feed):
        super().__init__()
        self.url, self.feed, self.trust_env = url, feed, False

    def ask(self, path="/", form=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers = ({"Origin": self.url} if form else {}) | headers
        method = "POST" if form else "GET"
        return self.request(method, self.url + path, data=form, headers=headers, allow_redirects=False)

    def is_closed(self, **headers):
        return all(self.ask(path, **headers).headers.get("Location") == "/sign-in" for path in PRIVATE)


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:

        def started(**changes):
            settings = Settings(data_dir=tmp_path, audit_share=0, **changes)
            feed = Feed(stack.enter_context(Database(settings)), settings)
            feed.send("a")
            return stack.enter_context(Site(stack.enter_context(serving(feed.database, settings)), feed))

        yield started


def test_on_loopback_it_is_open_until_there_is_an_account(start):
    site = start()
    assert "Some words." in site.ask().text
    assert site.is_closed(X_Forwarded_For="192.0.2.1")
    Accounts(site.feed.database).add("Moderator-1", PASSWORD)
    assert site.is_closed()
    assert site.ask(form={"post": 1, "keep": ""}).headers["Location"] == "/sign-in"
    assert site.feed.waiting() == 1


def test_beyond_loopback_nobody_gets_in_without_an_account(start):
    site = start(console_url="https://moderation.example")
    assert site.is_closed()
    assert "add-user" in site.ask("/sign-in").text
    assert not Guard(Settings(host="0.0.0.0"), Accounts(site.feed.database)).private
    Accounts(site.feed.database).add("a", PASSWORD)
    public = {"Host": "moderation.example", "Origin": "https://moderation.example"}
    cookie = site.ask("/sign-in", {"name": "a", "password": PASSWORD}, **public).headers["Set-Cookie"]
    assert {"Secure", "HttpOnly", "SameSite=Lax"} <= set(cookie.split("; "))


def test_a_session_names_who_decided_and_ends_with_its_account(start):
    site = start()
    (accounts := Accounts(site.feed.database)).add("Moderator-1", PASSWORD)
    assert site.ask("/sign-in", {"name": "moderator-1", "password": "wrong"}).status_code == 403
    assert site.is_closed()
    for end in (
        lambda: site.ask("/sign-out", {"a": ""}),
        lambda: accounts.add("moderator-1", PASSWORD),
        lambda: accounts.remove("moderator-1"),
    ):
        token = site.ask("/sign-in", {"name": " MODERATOR-1", "password": PASSWORD}).cookies[
            "jurystream_session"
        ]
        site.ask(form={"post": 1, "keep": ""})
        assert site.ask("/decisions.jsonl").json()["moderator"] == "moderator-1"
        end()
        assert accounts.signed_in(token) is None


def test_accounts_keep_no_password_and_slow_down_guessing(feed, monkeypatch, tmp_path):
    monkeypatch.setattr(accounts_module, "TRIES", 2)
    accounts = Accounts(feed.database)
    with pytest.raises(AccountError, match="12 to 256 characters"):
        accounts.add("a", "short")
    accounts.add("a", PASSWORD)
    token = accounts.sign_in("a", PASSWORD)
    assert accounts.signed_in(token) == "a"
    for secret in (PASSWORD, token):
        assert not any(secret.encode() in file.read_bytes() for file in tmp_path.iterdir())
    for name, password, said in [("a", "x", "is wrong")] * 2 + [
        ("a", PASSWORD, "Too many"),
        ("b", "", "is wrong"),
    ]:
        with pytest.raises(AccountError, match=said):
            accounts.sign_in(name, password)
    monkeypatch.setattr(accounts_module, "PAUSE", 0)
    monkeypatch.setattr(accounts_module, "SESSION", -1)
    assert accounts.signed_in(accounts.sign_in("a", PASSWORD)) is None


def test_a_proxys_header_counts_only_from_the_proxy(start):
    site = start(console_user_header="X-User")
    assert site.is_closed()
    site.ask(form={"post": 1, "keep": ""}, X_User="moderator-2")
    assert site.ask("/decisions.jsonl", X_User="moderator-2").json()["moderator"] == "moderator-2"
    elsewhere = start(console_user_header="X-User", console_proxies=[ip_network("192.0.2.0/24")])
    assert elsewhere.is_closed(X_User="moderator-2")


def test_foreign_host_names_and_origins_are_refused(start):
    site, keep = start(), {"post": 1, "keep": ""}
    assert site.ask(Host="other.example").status_code == 421
    assert site.ask("/ready", Host="other.example").status_code == 200
    for origin in ("https://other.example", "null", "http://127.0.0.1:1", None):
        assert site.ask(form=keep, Origin=origin).status_code == 403
    assert site.ask(Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="image").status_code == 403
    assert site.feed.waiting() == 1
    for path in (*PRIVATE, "/missing", "/static/console.js"):
        assert "default-src 'none'" in site.ask(path).headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("path", "form", "status", "cause"),
    [
        ("/", {"post": 1, "remove": ""}, 400, "names its reason"),
        ("/", {"post": 1, "remove": "whim"}, 400, "names its reason"),
        ("/", {"post": "9" * 30, "keep": ""}, 400, "no number"),
        ("/", {"undo": 5}, 409, "no longer stands"),
        ("/posts/7", None, 404, "no such post"),
        ("/accuracy?from=yesterday", None, 400, "Write a date"),
        ("/accuracy?from=0001-01-01&to=9999-12-31", None, 200, "Load"),
        ("/decisions?id=%00", None, 200, "No decision on that post"),
        ("/try", {"text": "x" * 100_001}, 200, "at most 100000 characters"),
        ("/try", {"text": "x" * 1_300_000}, 413, "size"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_is_told_its_cause_and_changes_nothing(start, path, form, status, cause):
    site = start()
    answer = site.ask(path, form)
    assert (answer.status_code, site.feed.waiting()) == (status, 1)
    assert cause in answer.text


def test_an_allowed_post_looks_like_one_that_is_flagged(start):
    site = start()
    feed, kinds = site.feed, {"threat": 0.001, "insult": 0.002, "prejudice": 0.01}
    feed.work()
    feed.take(feed.word("b", kinds=kinds), feed.word("c", "allow", kinds=kinds), audit_share=1)
    cards = []
    for number in (2, 3):
        card = re.search(r"<article.*</form>", site.ask().text, re.DOTALL)[0]
        cards.append(re.sub(r'value="\d"|class="id">\w|title="[^"]*"', "", card))
        site.ask(form={"post": number, "keep": ""})
    assert cards[0] == cards[1]
    assert "<mark>" in cards[1]


def test_a_picture_is_served_only_if_it_is_one_and_lies_in_the_post_or_under_image_urls(start, tmp_path):
    picture, script = b"GIF89a and so on", b"<svg><script>1</script></svg>"
    for folder in ("allowed", "other"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.gif").write_bytes(picture)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        own = f"http://127.0.0.1:{server.server_port}"
        site = start(image_urls=[f"{own}/allowed/"])
        disguised = f"data:image/png;base64,{base64.b64encode(script).decode()}"
        text = f"[img]{own}/other/a.gif[/img] [img]{disguised}[/img]"
        post = {"image": base64.b64encode(picture).decode(), "image_url": f"{own}/allowed/a.gif"}
        site.feed.send("b", text=text, post=post)
        answers = [site.ask(f"/posts/2/pictures/{place}") for place in range(5)]
        server.shutdown()
    assert [answer.status_code for answer in answers] == [200, 200, 404, 404, 404]
    assert {(x.content, x.headers["Content-Type"]) for x in answers[:2]} == {(picture, "image/gif")}
    shown = re.findall(r'<img src="([^"]*)" alt="A', site.ask("/posts/2").text)
    assert shown == [f"/posts/2/pictures/{place}" for place in (0, 1, 3)]
