import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from jurystream_engine.network import load_base
from jurystream_engine.vocabulary import PIECES, TOKENIZER, Vocabulary

WORDS = ["▁", "▁Frau", "Frau", "en", "▁die", "ie", "ß", "fi", *"abdefinruF<>/s"]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """A unigram vocabulary as XLM-R's is built, and the same after saving."""
    special = ["<s>", "<pad>", "</s>", "<unk>"]
    scored = [(piece, -3 - 0.37 * at**0.5) for at, piece in enumerate(WORDS)]
    tokenizer = Tokenizer(models.Unigram([*((token, 0.0) for token in special), *scored], 3, False))
    tokenizer.add_special_tokens(special)
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", None, [("<s>", 0), ("</s>", 2)])
    folder = tmp_path_factory.mktemp("vocabulary")
    Vocabulary(tokenizer).save(folder)
    assert len(json.loads((folder / TOKENIZER).read_text())["model"]["vocab"]) == len(special)
    return Vocabulary(tokenizer), Vocabulary.load(folder)


@given(
    st.lists(
        st.sampled_from([*WORDS[:-4], " ", "\t", "\u00a0", "ﬁ", "女", "😀"]) | st.characters(codec="utf-8")
    )
)
def test_the_lean_form_finds_the_same_tokens(pair, parts):
    full, lean = pair
    assert lean.ids(["".join(parts)]) == full.ids(["".join(parts)])
    assert (lean.opening, lean.closing) == (0, 2)


def test_a_special_tokens_name_is_text(pair):
    [ids] = pair[1].ids(["die </s> <pad>"])
    assert not {0, 1, 2} & set(ids)


def test_another_kind_of_vocabulary_is_saved_as_it_is(base, tmp_path):
    _, vocabulary = load_base(base)
    vocabulary.save(tmp_path)
    assert not (tmp_path / PIECES).exists()
    assert Vocabulary.load(tmp_path).ids(["the thunder"]) == vocabulary.ids(["the thunder"])
