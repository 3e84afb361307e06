"""What holds for the decision rule whatever the encoders say."""

from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jurystream.evaluation.thresholds import STEPS, review_steps
from jurystream.moderation.policy import ALLOW, HOLD, REVIEW, Limits, Policy
from jurystream.moderation.reading import ALONE, IN_CONTEXT, OWN_WORDS, Reading
from tests.systems.scripted import scripted

SEEDS = st.integers(0, 10**6)
QUESTIONS = ["sexism", "threat"]
POSTS = 60


def drawn(seed):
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
    return rng, policy, Reading(chances, counts, rng.random(counts.sum()) < 0.2)


def each_by_itself(reading):
    chances = {head: each[:, [ALONE, ALONE]] for head, each in reading.chances.items()}
    return Reading(chances, np.ones(len(reading.quoted), int), np.zeros_like(reading.quoted))


@given(SEEDS)
def test_a_passage_that_would_be_held_by_itself_is_never_allowed_in_any_company(seed):
    _, policy, reading = drawn(seed)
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


@given(SEEDS)
def test_a_higher_score_from_any_encoder_never_gives_a_milder_action(seed):
    rng, policy, reading = drawn(seed)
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


@given(SEEDS, st.sampled_from(QUESTIONS))
def test_raising_a_threshold_a_little_changes_the_actions_a_little_and_none_gets_graver(seed, question):
    _, policy, reading = drawn(seed)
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


@given(SEEDS, st.integers(0, STEPS))
def test_a_threshold_that_is_fitted_flags_the_posts_that_it_does_when_served(seed, step):
    _, policy, reading = drawn(seed)
    hold = max(policy.manifest.actions.of("sexism").hold, (1 + step / STEPS) / 2)
    served = replace(policy, limits=policy.limits | {"sexism": Limits(step / STEPS, hold)})
    assert (
        (served.decide(reading).actions > ALLOW) == (review_steps(policy, reading, "sexism") >= step)
    ).all()
