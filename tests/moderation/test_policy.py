"""What holds for the decision rule whatever the encoders say."""

from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jurystream.evaluation.thresholds import STEPS, referee_steps, review_steps
from jurystream.moderation.policy import ALLOW, HOLD, REFEREE, REVIEW, Limits, Policy
from jurystream.moderation.reading import ALONE, IN_CONTEXT, OWN_WORDS, Reading
from tests.systems.scripted import scripted

SEEDS = st.integers(0, 10**6)
QUESTIONS = ["sexism", "threat"]
POSTS = 60


def drawn(seed, refereed=False):
    """A policy with up to two later encoders, and a reading of some posts."""
    rng = np.random.default_rng(seed)
    gates = {
        name: {"above": rng.random() / 2, "others": {"threat": rng.random()}, "weight": rng.random()}
        for name in ["second", "third"][: rng.integers(3)]
    }
    usual = {name: dict(zip(("review", "hold"), sorted(rng.random(2)), strict=True)) for name in QUESTIONS}
    actions = {"questions": usual, "excuse": 3 * rng.random()}
    manifest = scripted("binary", later=gates, gates={"unsure": gates}, actions=actions).manifest
    counts = rng.integers(1, 5, POSTS)
    chances = {head: rng.random((1 + len(gates), 2, counts.sum())) ** 2 for head in [*QUESTIONS, OWN_WORDS]}
    policy = Policy(manifest, {name: Limits(*sorted(rng.random(2))) for name in QUESTIONS})
    reading = Reading(chances, counts, rng.random(counts.sum()) < 0.2)
    if refereed:
        silent = np.where(rng.random(POSTS) < 0.2, np.nan, 0)
        answers = {name: rng.integers(10, size=POSTS) / 9 + silent for name in QUESTIONS}
        mild = {head: each ** (1 if head == OWN_WORDS else 2) for head, each in chances.items()}
        reading = replace(reading, chances=mild, parents=rng.random(POSTS) ** 3, referee=answers)
        policy = replace(policy, referee_from=rng.random() / 2)
    return rng, policy, reading


def each_by_itself(reading):
    chances = {head: each[:, [ALONE, ALONE]] for head, each in reading.chances.items()}
    return Reading(chances, np.ones(len(reading.quoted), int), np.zeros_like(reading.quoted))


@given(SEEDS, st.booleans())
def test_a_passage_that_would_be_held_by_itself_is_never_allowed_in_any_company(seed, refereed):
    _, policy, reading = drawn(seed, refereed)
    held_alone = reading.most(policy.decide(each_by_itself(reading)).actions) == HOLD
    assert (policy.decide(reading).actions[held_alone] > ALLOW).all()


@given(SEEDS, st.booleans())
def test_what_is_quoted_or_reported_is_never_held(seed, quoted):
    _, policy, reading = drawn(seed)
    told = reading.chances | {OWN_WORDS: reading.chances[OWN_WORDS] / 2}
    changed = (
        replace(reading, quoted=np.ones_like(reading.quoted)) if quoted else replace(reading, chances=told)
    )
    assert (policy.decide(changed).actions == policy.decide(reading).actions.clip(max=REVIEW)).all()


@given(SEEDS, st.booleans())
def test_a_higher_score_from_any_encoder_never_gives_a_milder_action(seed, refereed):
    rng, policy, reading = drawn(seed, refereed)
    higher = {
        head: each + (1 - each) * rng.random(each.shape) * (rng.random(each.shape) < 0.2)
        for head, each in reading.chances.items()
    }
    assert (policy.decide(replace(reading, chances=higher)).actions >= policy.decide(reading).actions).all()


@given(SEEDS)
def test_the_evidence_alone_carries_the_action(seed):
    """So a threat, its stance and the evidence are never taken from different passages."""
    _, policy, reading = drawn(seed)
    policy = replace(policy, gated=False)
    found = policy.decide(reading)
    marked = np.isin(np.arange(len(reading.quoted)), reading.starts + found.evidence)
    rest_silent = {head: each * marked for head, each in reading.chances.items()}
    assert (policy.decide(replace(reading, chances=rest_silent)).actions == found.actions).all()


@given(SEEDS, st.sampled_from(QUESTIONS), st.booleans())
def test_raising_a_threshold_a_little_changes_few_actions_and_none_gets_graver(seed, question, refereed):
    _, policy, reading = drawn(seed, refereed)
    raised = Limits(*(limit + 1e-4 for limit in policy.limits[question]))
    before = policy.decide(reading).actions
    after = replace(policy, limits=policy.limits | {question: raised}).decide(reading).actions
    assert (after <= before).all()
    assert (after != before).sum() <= 2


@given(SEEDS)
def test_length_does_not_add_up(seed):
    _, policy, reading = drawn(seed)
    tenfold = {head: each.repeat(10, -1) for head, each in reading.chances.items()}
    long, short = (
        policy.decide(x) for x in (Reading(tenfold, reading.counts * 10, reading.quoted.repeat(10)), reading)
    )
    assert (long.actions == short.actions).all()
    assert (long.scores["sexism"] == short.scores["sexism"]).all()


@given(SEEDS)
def test_what_a_gate_does_not_ask_for_has_no_say_and_nothing_is_flagged_unasked(seed):
    _, policy, reading = drawn(seed)
    asked = replace(reading, chances={head: each.copy() for head, each in reading.chances.items()})
    for step in range(1, 1 + len(policy.manifest.later_encoders)):
        wanted = policy.asks(asked, step)
        assert (wanted[IN_CONTEXT] >= wanted[ALONE]).all()
        for each in asked.chances.values():
            each[step][~wanted] = np.nan
    found, full = policy.decide(asked), policy.decide(reading)
    assert (found.actions == full.actions).all()
    assert (found.scores["sexism"] == full.scores["sexism"]).all()
    assert all(heard[found.actions > ALLOW].all() for heard in found.asked.values())


@given(SEEDS, st.integers(0, STEPS), st.booleans())
def test_a_threshold_that_is_fitted_flags_the_posts_that_it_does_when_served(seed, step, refereed):
    _, policy, reading = drawn(seed, refereed)
    hold = max(policy.manifest.actions.of("sexism").hold, (1 + step / STEPS) / 2)
    served = replace(policy, limits=policy.limits | {"sexism": Limits(step / STEPS, hold)})
    assert (
        (served.decide(reading).actions > ALLOW) == (review_steps(policy, reading, "sexism") >= step)
    ).all()


def answering(reading, chance):
    return replace(reading, referee=dict.fromkeys(QUESTIONS, np.full(POSTS, chance)))


@given(SEEDS)
def test_a_referee_neither_gives_nor_lifts_a_hold_nor_clears_a_likely_threat(seed):
    _, policy, reading = drawn(seed, refereed=True)
    before = policy.decide(replace(reading, referee={}))
    for after in map(policy.decide, (reading, answering(reading, 0.0), answering(reading, 1.0))):
        assert ((after.actions == HOLD) == (before.actions == HOLD)).all()
        assert (after.actions >= before.actions)[before.scores["threat"] >= 0.5].all()


@given(SEEDS)
def test_where_a_referee_is_not_asked_or_gives_no_answer_the_encoders_verdict_stands(seed):
    _, policy, reading = drawn(seed, refereed=True)
    before, after = policy.decide(replace(reading, referee={})), policy.decide(reading)
    heard = before.doubtful & ~np.isnan(reading.referee["sexism"])
    assert (after.asked[REFEREE] == heard).all()
    assert (after.actions == before.actions)[~heard].all()
    assert (after.scores["sexism"] == before.scores["sexism"])[~heard].all()


@given(SEEDS)
def test_a_higher_answer_never_gives_a_milder_action_and_a_no_clears_a_doubtful_post(seed):
    _, policy, reading = drawn(seed, refereed=True)
    no, some, yes = (policy.decide(answering(reading, chance)) for chance in (0.0, 0.4, 1.0))
    assert (no.actions <= some.actions).all()
    assert (some.actions <= yes.actions).all()
    for question, limits in policy.limits.items():
        assert (no.reasons[question] == ALLOW)[no.doubtful].all() or limits.review <= 0.2
        assert (yes.reasons[question] == REVIEW)[yes.doubtful].all() or limits.review > 0.8


@given(SEEDS)
def test_the_gate_lets_through_each_post_that_the_referee_is_asked_about_for_its_score(seed):
    _, policy, reading = drawn(seed, refereed=True)
    found = policy.decide(replace(reading, parents=0.0, referee={}))
    assert all(heard[found.doubtful].all() for heard in found.asked.values())


@given(SEEDS)
def test_with_no_referee_a_parent_changes_nothing(seed):
    _, policy, reading = drawn(seed, refereed=True)
    policy = replace(policy, referee_from=None)
    reply, bare = policy.decide(reading), policy.decide(replace(reading, parents=0.0, referee={}))
    assert (reply.actions == bare.actions).all()
    assert not reply.doubtful.any()


@given(SEEDS, st.integers(0, POSTS - 1))
def test_a_post_is_decided_alone_as_in_its_batch(seed, at):
    _, policy, reading = drawn(seed, refereed=True)
    alone, all_of_them = policy.decide(reading.of_post(at)), policy.decide(reading)
    for field in ("actions", "evidence", "doubtful"):
        assert getattr(alone, field).tolist() == [getattr(all_of_them, field)[at]]


@given(SEEDS, st.integers(0, STEPS))
def test_a_fitted_referee_from_passes_on_the_posts_that_it_does_when_served(seed, step):
    _, policy, reading = drawn(seed, refereed=True)
    policy, reading = replace(policy, gated=False), replace(reading, referee={})
    served = replace(policy, referee_from=step / STEPS).decide(reading).doubtful
    assert (served == (referee_steps(policy, reading) >= step)).all()
