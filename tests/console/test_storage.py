"""The queue's rules, on SQLite and on PostgreSQL."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import SecretStr
from sqlalchemy import func, select

from jurystream.console import decisions, queue, tables
from jurystream.console.cases import DAY
from jurystream.console.database import Database, DatabaseError
from jurystream.console.expiry import Expiry
from jurystream.console.export import Export
from jurystream.console.intake import Spread
from jurystream.console.queue import Filter, TooLateError
from jurystream.datasets.decisions import on_text_alone
from jurystream.datasets.read import Reading, load_items
from jurystream.messages import Decision, Distribution
from jurystream.settings import Settings, SettingsError
from tests.console.feed import Feed, names


def rows(feed, table):
    with feed.database.reading() as connection:
        return connection.execute(select(table).order_by(*table.primary_key)).all()


def made(feed):
    return [Decision.model_validate_json(row.message) for row in rows(feed, tables.decisions)]


def exported(feed, folder):
    (folder / "export.jsonl").write_text("".join(Export(feed.database)))
    return load_items([folder / "export.jsonl"], Reading())


def hear(feed, **fields):
    """Another tool removes the post a."""
    usual = {"decision_id": "x", "id": "a", "source": "forum", "decision": "remove", "reasons": ["sexism"]}
    decision = Decision(**usual | {"moderator": "their tool", "decided_at": "2026-01-01T00:00:00Z"} | fields)
    with feed.database.writing() as connection:
        decisions.take_from_topic(connection, [decision, decision])


def test_the_migrations_make_the_tables_and_a_later_releases_database_is_refused(feed):
    with feed.database.writing() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(DatabaseError, match="later release"):
        Database(feed.settings)


@pytest.mark.parametrize("url", ["mysql://a:hunter2@b/c", "hunter2", "sqlite://"])
def test_another_database_is_refused_without_its_password(url):
    with pytest.raises(SettingsError, match="postgresql://") as caught:
        Database(Settings(database=SecretStr(url)))
    assert "hunter2" not in str(caught.value)


def test_held_posts_and_threats_come_first_and_then_the_oldest(feed):
    feed.take(
        feed.word("old"),
        feed.word("allowed", "allow"),
        feed.word("held", "hold"),
        feed.word("new", lang="en"),
        feed.word("threat", reasons=["threat"]),
        feed.word("sexist threat", kinds={"threat": 0.6}),
        feed.word("held threat", "hold", reasons=["sexism", "threat"]),
    )
    assert feed.waiting() == 6
    assert names(feed.work()) == ["held threat", "held", "threat", "sexist threat", "old", "new"]
    assert feed.waiting() == 0


def test_filters_choose_by_language_source_and_reason(feed):
    feed.take(
        feed.word("a"),
        feed.word("b", lang="en"),
        feed.word("c", source="tweets"),
        feed.word("d", reasons=["sexism", "threat"]),
        feed.word("e", status="unsupported_language", score=None, lang="fi", reasons=[]),
    )
    for wanted, name in ({"lang": "en"}, "b"), ({"source": "tweets"}, "c"), ({"reason": "threat"}, "d"):
        assert names([feed.next(**wanted)]) == [name]
    assert feed.next(lang="en", source="tweets") is None
    assert names(feed.work(reason="unread")) == ["e"]


def test_moderators_on_two_consoles_never_get_the_same_post(feed):
    feed.take(*(feed.word(str(number)) for number in range(60)))

    def work(name):
        with Database(feed.settings) as own:
            seat, seen = Feed(own, feed.settings).seat(name), []
            while case := seat.next(Filter()).case:
                seat.decide(case.id, [])
                seen.append(case.id)
        return seen

    feed.seat().leave()
    with ThreadPoolExecutor(3) as pool:
        seen = [number for own in pool.map(work, "abc") for number in own]
    assert sorted(seen) == list(range(1, 61))


def test_a_post_stays_with_its_moderator_until_they_have_been_away(feed, monkeypatch):
    feed.take(feed.word("a"), feed.word("b"))
    assert names([feed.next("one"), feed.next("two"), feed.next("one")]) == ["a", "b", "a"]
    assert feed.next("three") is None
    monkeypatch.setattr(queue, "CLAIM", -1)
    left = feed.next("one")
    monkeypatch.undo()
    assert feed.next("three").id == left.id
    with pytest.raises(TooLateError, match="Another moderator"):
        feed.seat("one").decide(left.id, [])


def test_a_skipped_post_goes_to_others_and_can_be_brought_back(feed):
    feed.take(feed.word("a"), feed.word("b"))
    for _ in "ab":
        feed.seat().skip(feed.next().id)
    assert (turn := feed.seat().next(Filter())).case is None
    assert turn.skipped == 2
    assert names([feed.next("two")]) == ["a"]
    feed.seat().unskip()
    assert names([feed.next()]) == ["b"]


def test_a_decision_is_made_once_and_can_be_undone_step_by_step(feed):
    feed.take(feed.word("a", "hold"), feed.word("b"), feed.word("c"))
    seat = feed.seat()
    seat.decide(first := feed.next().id, ["sexism", "threat"])
    with pytest.raises(TooLateError, match="already"):
        seat.decide(first, [])
    seat.decide(feed.next().id, [])
    for name in "ba":
        seat.undo(number := seat.next(Filter()).last.number)
        assert names([feed.next()]) == [name]
        with pytest.raises(TooLateError, match="no longer stands"):
            seat.undo(number)
    removal, *_ = found = made(feed)
    assert [(x.id, x.decision) for x in found] == [
        ("a", "remove"),
        ("b", "keep"),
        ("b", "undo"),
        ("a", "undo"),
    ]
    assert (removal.moderator, removal.action, removal.reasons) == ("one", "hold", ["sexism", "threat"])
    assert "is sexist, and that it threatens" in removal.statement
    assert "It was flagged automatically" in removal.statement
    assert feed.waiting() == 3


def test_an_edit_reopens_a_post_but_the_same_words_sent_again_do_not(feed):
    first = feed.send("a", text="One.")
    feed.work(lambda case: ["sexism"])
    feed.take(first)
    feed.send("a", text="One.", revision=1)
    assert feed.next() is None
    feed.send("a", "allow", text="Two.", revision=2)
    stale = feed.next()
    assert (stale.post["text"], stale.earlier) == ("Two.", "remove")
    feed.send("a", "allow", text="Three.", revision=3)
    with pytest.raises(TooLateError, match="edited"):
        feed.seat().decide(stale.id, [])
    with pytest.raises(TooLateError, match="edited"):
        feed.seat().undo(1)
    feed.take(first)
    assert [case.post["text"] for case in feed.work()] == ["Three."]
    assert [(each.revision, each.reopened) for each in made(feed)] == [(0, False), (3, True)]


def test_a_post_that_is_mended_before_its_turn_leaves_the_queue(feed):
    feed.take(feed.word("a", "hold", "Bad."), feed.word("a", "allow", "Good.", revision=1))
    assert (feed.next(), feed.waiting(), rows(feed, tables.contents)) == (None, 0, [])


def test_a_deletion_erases_every_text_of_a_post_and_no_late_label_brings_it_back(feed, tmp_path):
    first = feed.send("a", text="SECRET one", post={"parent": "SECRET parent", "meta": {"by": "SECRET"}})
    feed.work()
    feed.send("a", text="SECRET two", revision=1)
    feed.send("a", None, revision=1)
    feed.take(first)
    assert (feed.next(), rows(feed, tables.contents)) == (None, [])
    assert [case.digest for case in rows(feed, tables.cases)] == [None, None]
    assert not any(b"SECRET" in file.read_bytes() for file in tmp_path.iterdir())
    assert len(made(feed)) == 1
    feed.take(
        feed.word("a", text="Gone.", revision=2), feed.word("a", None, revision=2), feed.word("a", revision=3)
    )
    assert [row.post["text"] for row in rows(feed, tables.contents)] == ["Some words."]


def test_old_text_is_erased_and_a_flagged_post_still_waits(feed, tmp_path):
    feed.take(feed.word("held", "hold", "SECRET"), feed.word("drawn", "allow", "SECRET"), audit_share=1)
    feed.send("allowed", "allow")
    Expiry(feed.database, 30).sweep(time.time() + 29 * DAY)
    assert len(rows(feed, tables.contents)) == 2
    Expiry(feed.database, 30).sweep(time.time() + 31 * DAY)
    assert [(case.key, case.post) for case in feed.work()] == [("forum:held", None)]
    assert "forum:allowed" not in [row.key for row in rows(feed, tables.posts)]
    assert not any(b"SECRET" in file.read_bytes() for file in tmp_path.iterdir())


def test_a_share_of_the_allowed_posts_is_drawn_once_and_only_their_text_is_stored(feed):
    for revision in (0, 1):
        words = [feed.word(str(n), "allow", f"Text {revision}.", revision) for n in range(1000)]
        feed.take(*words, audit_share=0.05)
        assert 30 < feed.waiting() == len(rows(feed, tables.contents)) < 70
    assert len({case.key for case in rows(feed, tables.cases)}) == feed.waiting()
    feed.seat().decide(feed.next().id, ["sexism"])
    [decision] = made(feed)
    assert (decision.action, decision.sample_chance) == ("allow", 0.05)
    assert "not flagged automatically" in decision.statement


@pytest.mark.parametrize("early", [True, False])
def test_a_spread_finds_its_label_whichever_comes_first(feed, early):
    old, new = feed.word("a", text="One."), feed.word("a", text="Two.")

    def spread(word, size):
        shares = {"dist_bin": {"0": 0.4, "1": 0.6}, "dist_multi": {"0-Kein": 0.4, "3-Stark": 0.6}}
        fields = {"id": "a", "source": "forum", "revision": 0, "model": "m", "likely": {}}
        return Spread(Distribution(**fields, panel_size=size, expected=shares), word.origin)

    steps = [lambda: feed.take(old, new), lambda: feed.take(spreads=[spread(old, 3), spread(new, 7)])]
    for step in steps[:: -1 if early else 1]:
        step()
    assert feed.next().spread["panel_size"] == 7


@pytest.mark.parametrize("early", [True, False])
def test_another_tools_decision_settles_a_post(feed, early):
    steps = [lambda: feed.take(feed.word("a", "allow"), audit_share=1), lambda: hear(feed)]
    for step in steps[:: -1 if early else 1]:
        step()
    assert (feed.next(), feed.waiting(), [x.moderator for x in made(feed)]) == (None, 0, ["their tool"])
    assert [row.sent for row in rows(feed, tables.decisions)] == [True]
    assert json.loads("".join(Export(feed.database)))["action"] == "allow"


@pytest.mark.parametrize(("revision", "early"), [(1, False), (2, True), (0, False)])
def test_a_decision_settles_every_revision_with_its_text_and_no_other(feed, revision, early):
    feed.take(feed.word("a", "allow", "Harmless."), feed.word("a", revision=1))
    steps = [lambda: feed.send("a", revision=2), lambda: hear(feed, revision=revision)]
    for step in steps[:: -1 if early else 1]:
        step()
    assert feed.waiting() == (revision == 0)


def test_a_decision_does_not_settle_a_later_edit_with_the_same_revision(feed):
    feed.take(feed.word("a", text="One.", at=time.time() - 60), feed.word("a", text="Two."))
    hear(feed, decided_at=time.time() - 30)
    assert feed.next().post["text"] == "Two."


def test_an_export_holds_the_decisions_that_stand_and_reads_as_votes(feed, tmp_path):
    words = [feed.word(str(n), "allow", "=1+1\n\u2028", post={"parent": "Above."}) for n in range(20)]
    feed.take(feed.word("held", "hold"), feed.word("deleted"), *words, audit_share=0.5)
    done = feed.work(lambda case: ["sexism"] * (case.action != "allow"))
    feed.seat().undo(len(done))
    feed.work()
    feed.send("deleted", None)
    list(export := Export(feed.database))
    assert (export.written, export.erased) == (len(done) - 1, 1)
    held, *drawn = exported(feed, tmp_path)
    assert (held.share, held.weight, held.flagged) == (1, 1, True)
    assert {(x.share, x.weight, x.post.text, x.post.parent) for x in drawn} == {
        (0, 2, "=1+1\n\u2028", "Above.")
    }


def test_in_an_export_a_decided_post_stands_for_those_like_it_that_still_wait(feed, tmp_path):
    feed.take(feed.word("held", "hold"), *(feed.word(str(number)) for number in range(8)))
    for _ in range(3):
        feed.seat().decide(feed.next().id, [])
    assert [item.weight for item in exported(feed, tmp_path)] == [1, 4, 4]


def test_an_export_has_its_pictures_and_training_leaves_those_posts_out(feed, tmp_path, capsys):
    pictures = {"image": "R0lGODlh", "image_url": "https://pictures.invalid/a.png"}
    feed.take(feed.word("a", text="So true.", post=pictures), feed.word("b", text="Only words."))
    feed.work(lambda case: ["sexism"])
    items = exported(feed, tmp_path)
    assert items[0].post.model_dump(include=set(pictures)) == pictures
    assert [item.post.text for item in on_text_alone(items)] == ["Only words."]
    assert "with a picture: 1" in capsys.readouterr().err


ODD = st.text(st.sampled_from("a%0\0'\\;ä😀"), min_size=1, max_size=6)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(name=ODD, text=ODD)
def test_any_id_and_text_come_back_as_they_were(feed, name, text):
    feed.take(feed.word(name, None), feed.word(name, text=text, lang=name))
    [case] = feed.work(lang=name)
    assert (case.key, case.post["text"], made(feed)[-1].id) == (f"forum:{name}", text, name)


STEPS = st.tuples(st.sampled_from("ab"), st.sampled_from([None, "allow", "review", "hold", "decide", "undo"]))


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(STEPS, max_size=8))
def test_the_count_of_waiting_posts_is_always_true(feed, steps):
    for number, (name, step) in enumerate(steps):
        turn = feed.seat().next(Filter())
        if step == "decide" and turn.case:
            feed.seat().decide(turn.case.id, [])
        elif (
            step == "undo"
            and turn.last
            and decisions.history(feed.database, None, [], turn.last.number + 1)[0].current
        ):
            feed.seat().undo(turn.last.number)
        elif step not in ("decide", "undo"):
            feed.send(name, step, f"Text {number % 3}.")
    with feed.database.reading() as connection:
        true = connection.scalar(select(func.count()).where(tables.cases.c.state == tables.WAITING))
    assert feed.waiting() == true <= 2
