"""From lines of text to token ids.

`tokenizers` holds a multilingual unigram vocabulary in 280 MB, in each Triton model's process. SentencePiece
needs a fifth of that, so a compiled model gets its vocabulary in that form. The two find the same tokens,
though they may order them otherwise in a run of one character, as in "....".
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

TOKENIZER, PIECES, EMBEDDINGS = "tokenizer.json", "pieces.model", "embeddings.npy"


class Vocabulary:
    def __init__(self, tokenizer: Tokenizer, pieces: SentencePieceProcessor | None = None) -> None:
        """With `pieces`, the tokenizer only normalises the text and splits it into words."""
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True  # "[SEP]" in a post is text
        self.tokenizer, self.pieces = tokenizer, pieces
        self.opening, self.closing = tokenizer.encode("").ids

    def ids(self, lines: Sequence[str]) -> list[list[int]]:
        if self.pieces is None:
            return [line.ids for line in self.tokenizer.encode_batch_fast(lines, add_special_tokens=False)]
        normalise, split = (
            self.tokenizer.normalizer.normalize_str,
            self.tokenizer.pre_tokenizer.pre_tokenize_str,
        )
        # Each word begins with a mark that no token has inside it, so words can be joined again.
        return [self.pieces.encode("".join(word for word, _ in split(normalise(line)))) for line in lines]

    @classmethod
    def load(cls, folder: Path) -> Self:
        pieces = SentencePieceProcessor(str(folder / PIECES)) if (folder / PIECES).exists() else None
        return cls(Tokenizer.from_file(str(folder / TOKENIZER)), pieces)

    def save(self, folder: Path) -> None:
        fields = json.loads(self.tokenizer.to_str())
        if _is_plain_unigram(fields):
            special = {token["content"] for token in fields["added_tokens"]}
            model = fields["model"]
            (folder / PIECES).write_bytes(_sentencepiece(model["vocab"], model["unk_id"], special))
            fields |= {"model": model | {"vocab": model["vocab"][: model["unk_id"] + 1]}, "added_tokens": []}
        (folder / TOKENIZER).write_text(json.dumps(fields))


def _is_plain_unigram(fields: dict) -> bool:
    model, splitter = fields["model"], fields["pre_tokenizer"] or {}
    last = splitter.get("pretokenizers", [splitter])[-1]
    return (
        model["type"] == "Unigram"
        and model["unk_id"] is not None
        and not model["byte_fallback"]
        and fields["normalizer"] is not None
        and last.get("type") == "Metaspace"
        and not any(last["replacement"] in piece[1:] for piece, _ in model["vocab"])
    )


def _sentencepiece(vocabulary: Sequence[tuple[str, float]], unknown: int, special: set[str]) -> bytes:
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    model, kinds = ModelProto(), ModelProto.SentencePiece
    for at, (piece, score) in enumerate(vocabulary):
        kind = kinds.UNKNOWN if at == unknown else kinds.CONTROL if piece in special else kinds.NORMAL
        model.pieces.add(piece=piece, score=score, type=kind)
    spec = model.normalizer_spec
    spec.add_dummy_prefix = spec.remove_extra_whitespaces = spec.escape_whitespaces = False
    return model.SerializeToString()
