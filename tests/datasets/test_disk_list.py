import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurystream.datasets.disk_list import DiskList
from jurystream.datasets.read import Reading, load_items
from jurystream.evaluation import report
from jurystream.evaluation.summary import changes, summarise
from jurystream.messages import Verdict


@given(st.lists(st.integers()), st.slices(12))
def test_a_disk_list_reads_like_a_list(entries, part):
    stored = DiskList(entries)
    assert (list(stored), len(stored), stored[part]) == (entries, len(entries), entries[part])
    assert [stored[at] for at in range(-len(entries), len(entries))] == entries * 2
    with pytest.raises(IndexError):
        stored[len(entries)]


def test_an_entry_put_again_keeps_its_place():
    stored = DiskList()
    for key, entry in [("1", "old"), ("01", "other"), ("1", "new"), ("2", "last")]:
        stored.put(entry, key)
    assert (list(stored), len(stored)) == (["new", "other", "last"], 3)
    assert (stored.get("1"), stored.get("3")) == ("new", None)


def verdict(item, score):
    fields = {name: None for name, field in Verdict.model_fields.items() if field.is_required()}
    fields |= {"id": item.post.id, "source": "forum", "revision": 0, "status": "scored", "stages": ["votes"]}
    return Verdict(**fields | {"score": score, "action": "allow" if score < 0.4 else "review", "meta": {}})


def test_reading_votes_and_reporting_on_them_keeps_no_posts_in_memory(tmp_path):
    def peak(posts):
        rows = (f"{n % posts},{'word ' * 400}{n % posts},{n % 2}\n" for n in range(2 * posts))
        (tmp_path / "votes.csv").write_text("id,text,vote\n" + "".join(rows))
        tracemalloc.start()
        try:
            items = load_items([tmp_path / "votes.csv"], Reading())
            new, old = (DiskList(verdict(item, score) for item in items) for score in (0.1, 0.5))
            summary = summarise(items, new) | {"against": summarise(items, old), "changes": changes(new, old)}
            assert f"{posts} verdicts changed" in report.render(summary, items, new, old)
            assert len(items[-1].votes) == 2
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert -peak(300) + peak(1300) < 1000 * 200  # each post has 2,000 characters


def test_rows_that_differ_only_in_spaces_are_votes_on_one_post(tmp_path):
    (tmp_path / "votes.csv").write_text("id,text,vote\n1,Na ja,yes\n1, Na ja ,no\n")
    [item] = load_items([tmp_path / "votes.csv"], Reading())
    assert (item.post.text, item.share) == ("Na ja", 0.5)
