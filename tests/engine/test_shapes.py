import random

from hypothesis import given
from hypothesis import strategies as st

from jurystream_engine.shapes import LEAST_BUDGET, filled, in_few_shapes
from jurystream_engine.windows import Window, pad


def windows(lengths, pieces=1):
    """Each has short pieces and then the rest."""
    cuts = [[1] * (min(pieces, length) - 1) + [length - min(pieces, length) + 1] for length in lengths]
    return [Window(post, [7] * (sum(cut) + 2), list(range(len(cut))), cut) for post, cut in enumerate(cuts)]


@given(st.lists(st.integers(1, 510), max_size=60))
def test_each_window_runs_once_and_padding_leaves_it_whole(lengths):
    batches = list(in_few_shapes(windows(lengths)))
    assert sorted(window for batch in batches for window in batch) == windows(lengths)
    for batch in batches:
        ids, mask, pieces = filled(pad(batch))
        assert len(batch) == 1 or ids.size <= LEAST_BUDGET
        assert (ids == 7 * mask).all()
        assert mask.sum(1).tolist() == [len(window.ids) for window in batch]
        assert (pieces > 0).sum((1, 2)).tolist() == [lengths[window.post] for window in batch]


def test_any_traffic_takes_few_shapes_and_little_padding():
    rng, shapes, real, padded = random.Random(0), set(), 0, 0
    for _ in range(200):
        lengths = [min(126, 1 + int(rng.expovariate(1 / 30))) for _ in range(rng.randint(1, 256))]
        for batch in map(filled, map(pad, in_few_shapes(windows(lengths, rng.randint(1, 40))))):
            shapes.add(batch.pieces.shape)
            real, padded = real + batch.attention_mask.sum(), padded + batch.attention_mask.size
    assert len(shapes) < 130
    assert padded < 1.12 * real
