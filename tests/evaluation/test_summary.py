from jurystream.evaluation.summary import screen_losses, summarise
from jurystream.messages import Evidence, Post, Verdict
from jurystream.schemes.item import Item


def verdict(model, stages):
    flagged = stages != ["screen"]
    evidence = Evidence(start=0, end=1) if flagged else None
    fields = {"action": "review" if flagged else "allow", "score": 0.1 + flagged / 2, "evidence": evidence}
    fields |= {"action_model": model, "action_stages": stages, "lang": "de", "reasons": ["sexism"] * flagged}
    return Verdict.model_construct(status="scored", model=model, stages=stages, **fields)


def test_what_gates_lose_is_counted_and_a_funnel_has_only_the_posts_of_its_own_bundle():
    english = [verdict("exist", ["votes"])] * 90
    full = [verdict("germs", ["votes"])] * 10 + english
    screened = [verdict("germs", ["screen"])] * 3 + [verdict("germs", ["screen", "votes"])] * 7 + english
    assert screen_losses(screened, full) == {
        "cleared": 93,
        "flagged_by_full_model": 100,
        "lost": 3,
        "kept": 0.97,
    }
    items = [Item(Post(id="a", text="a"), "forum", "binary")] * 100
    assert list(gates := summarise(items, screened[::-1])["gates"]) == ["screen", "votes"]
    assert gates == {
        "screen": {"reached": 10, "stopped": 0, "settled": 3},
        "votes": {"reached": 97, "stopped": 3, "settled": 97},
    }
