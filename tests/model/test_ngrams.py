import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurystream.model.manifest import Ngrams
from jurystream.model.ngrams import NgramModel, features

SPEC = Ngrams(ngrams=[2, 3, 5], bits=12)
TABLE = np.r_[0, np.random.default_rng(0).normal(size=2**12 - 1)].astype(np.float32)
MODEL = NgramModel(SPEC, TABLE, np.array([0.0, 2.0]), np.array([0.0, -1.0]))
PASSAGES = st.lists(st.text(max_size=20).map(lambda text: text.replace("\n", " ")), min_size=1, max_size=4)


@given(st.lists(PASSAGES, min_size=1, max_size=4))
def test_a_post_gets_its_strongest_passages_answer_whatever_stands_around_it(posts):
    readout = MODEL.read(["\n".join(passages) for passages in posts])
    for passages, strength, logits, (best, _) in zip(posts, readout.strength, *readout[::2], strict=True):
        alone = [MODEL.read([passage]).strength.item() for passage in passages]
        assert strength.item() == pytest.approx(max(alone), abs=1e-4) == alone[best]
        assert logits == pytest.approx([0, 2 * max(alone) - 1], abs=1e-3)


def test_the_hash_stays_what_bundles_were_fitted_with():
    def row(ngram):
        value = 1
        for character in ngram:
            value = (value * 0x01000193 ^ ord(character)) % 2**32
        return value * 0x9E3779B1 % 2**32 >> 20

    rows = features(["Öl"], SPEC).rows
    assert rows[rows > 0].tolist() == [row(ngram) for ngram in (" ö", "öl", "l ", " öl", "öl ")]
