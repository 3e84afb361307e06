from jurystream.evaluation.summary import screen_losses, summarise
from jurystream.messages import Evidence, Post, Verdict
from jurystream.schemes.item import Item


def verdict(model, stages):
    flagged = (model, stages) != ("germs", ["votes"])
    evidence = Evidence(start=0, end=1) if flagged else None
    fields = {"action": "review" if flagged else "allow", "score": 0.1 + flagged / 2, "evidence": evidence}
    fields |= {"action_model": model, "action_stages": stages, "lang": "de", "reasons": ["sexism"] * flagged}
    return Verdict.model_construct(status="scored", model=model, stages=stages, **fields)


def test_what_gates_lose_is_counted_and_a_funnel_has_only_the_posts_of_its_own_bundle():
    english = [verdict("exist", ["votes"])] * 90
    full = [verdict("germs", ["votes", "base"])] * 10 + english
    screened = [verdict("germs", ["votes"])] * 3 + full[3:]
    assert screen_losses(screened, full) == {
        "cleared": 93,
        "flagged_by_full_model": 100,
        "lost": 3,
        "kept": 0.97,
    }
    items = [Item(Post(id="a", text="a"), "forum", "binary")] * 100
    assert list(gates := summarise(items, screened[::-1])["gates"]) == ["votes", "base"]
    assert gates == {
        "votes": {"reached": 100, "stopped": 0, "settled": 93},
        "base": {"reached": 7, "stopped": 3, "settled": 7},
    }
