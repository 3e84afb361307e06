"""Fit a screen of n-grams: logistic regression from a passage's n-grams to the full model's score."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from scipy import sparse
from scipy.optimize import minimize
from torch import Tensor
from torch.nn import functional

from jurystream.model.manifest import Ngrams
from jurystream.model.ngrams import NgramModel, features
from jurystream.model.readout import sigmoid
from jurystream.schemes.item import Task
from jurystream_training.examples import Example

CLEARLY_HARMLESS = 0.1  # below this score, every passage of a post is an example of a harmless one
VARIANCE = 0.5  # of the prior on a weight. A tight one keeps unseen abuse from looking surely harmless
STEPS = 60
CHUNK = 5000


def fit_ngrams(spec: Ngrams, examples: Sequence[Example], tasks: Mapping[str, Task]) -> dict[str, Tensor]:
    """An example's `own` is its strongest passage."""
    passages, shares = [], []
    for example in examples:
        for at, passage in enumerate(example.text.split("\n")):
            if example.share < CLEARLY_HARMLESS or not example.own or at in example.own:
                passages.append(passage)
                shares.append(example.share)
    table = _table(spec, passages, np.array(shares, np.float32)).astype(np.float16)
    model = NgramModel(spec, table.astype(np.float32), np.ones(1), np.zeros(1))
    texts = [example.text for example in examples]
    strengths = np.concatenate(
        [model.read(texts[at : at + CHUNK]).strength for at in range(0, len(texts), CHUNK)]
    )
    lines = [_line(torch.from_numpy(strengths), examples, stage, task) for stage, task in tasks.items()]
    slopes, intercepts = torch.cat(lines, 1)
    return {"table": torch.from_numpy(table), "slopes": slopes.clone(), "intercepts": intercepts.clone()}


def _counts(spec: Ngrams, passages: Sequence[str]) -> sparse.csr_array:
    found = features(passages, spec)
    owners = np.repeat(np.arange(len(passages)), np.diff(found.starts, append=found.rows.shape[1]))
    lengths, places = found.rows.nonzero()
    entries = found.scale[owners[places]], (owners[places], found.rows[lengths, places])
    return sparse.csr_array(entries, (len(passages), 2**spec.bits))


def _table(spec: Ngrams, passages: Sequence[str], shares: np.ndarray) -> np.ndarray:
    counts = sparse.vstack(
        [_counts(spec, passages[at : at + CHUNK]) for at in range(0, len(passages), CHUNK)]
    )

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights = values[:-1].astype(np.float32)
        logits = counts @ weights + np.float32(values[-1])
        errors = sigmoid(logits) - shares
        total = (np.logaddexp(0, logits) - shares * logits).sum(
            dtype=float
        ) + weights @ weights / VARIANCE / 2
        return total, np.r_[errors @ counts + weights / VARIANCE, errors.sum()].astype(float)

    return minimize(
        loss, np.zeros(2**spec.bits + 1), jac=True, method="L-BFGS-B", options={"maxiter": STEPS}
    ).x[:-1]


def _line(strengths: Tensor, examples: Sequence[Example], stage: str, task: Task) -> Tensor:
    """A slope and an intercept for each of a stage's logits."""
    rows = [row for row, example in enumerate(examples) if stage in example.targets]
    shares = torch.tensor([examples[row].targets[stage].shares for row in rows], dtype=torch.float32)
    line = torch.zeros(2, len(task.labels), requires_grad=True)
    optimiser = torch.optim.LBFGS([line], max_iter=100, line_search_fn="strong_wolfe")
    measure = functional.binary_cross_entropy_with_logits if task.multi_label else functional.cross_entropy

    def loss() -> Tensor:
        optimiser.zero_grad()
        found = measure(strengths[rows] * line[0] + line[1], shares)
        found.backward()
        return found

    optimiser.step(loss)
    return line.detach()
