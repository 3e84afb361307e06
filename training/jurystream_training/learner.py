"""A network under training: its adapters, its loss, and the weights that it leaves for a bundle."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load
from torch import Tensor, nn
from torch.nn import functional

from jurystream.model.bundle import Bundle
from jurystream.model.manifest import Encoder, Stage
from jurystream.model.readout import passages_in, slices_of
from jurystream.schemes.binary import KINDS, SUBJECT
from jurystream.schemes.item import Task
from jurystream_engine.network import Network, load_base
from jurystream_engine.windows import Reader, by_length, pad
from jurystream_training.examples import Example
from jurystream_training.recipe import Fit, TrainingError

OWN_HEAD_FROM = 500  # votes
MOST_OWN_HEADS = 32
STRENGTH_WEIGHT = 0.5
FILLER_WEIGHT = 0.5  # of the loss for finding fault with filler
ANYWHERE_SHARPNESS = 2.0  # serving takes the highest passage. Here the runners-up learn too
BLEND_SHARPNESS = 3.0  # softer than in serving, so that a window that is not yet the strongest learns too
LORA_SCALE = 2.0
# An annotator's head, or bias, is an offset from the shared one. These set how fast offsets move.
OFFSET_PACE = 0.3
BIAS_PACE = 20.0


class Pieces(NamedTuple):
    """A row for each piece of each window of a batch's posts."""

    logits: Tensor
    strengths: Tensor
    windows: Tensor
    posts: Tensor
    filler: Tensor


class Lora(nn.Module):
    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__()
        self.frozen = frozen
        bound = frozen.in_features**-0.5
        self.lora_down = nn.Parameter(torch.empty(rank, frozen.in_features).uniform_(-bound, bound))
        self.lora_up = nn.Parameter(torch.zeros(frozen.out_features, rank))

    def forward(self, inputs: Tensor) -> Tensor:
        flat = inputs.flatten(0, -2)
        outputs, change = self.frozen(flat), functional.linear(flat, self.lora_down)
        outputs.addmm_(change, self.lora_up.T.to(change.dtype), alpha=LORA_SCALE)
        return outputs.unflatten(0, inputs.shape[:-1])


class Head(nn.Module):
    """A shared head, plus an offset head for each annotator who has voted often enough."""

    def __init__(self, size: int, stage: Stage, prior: Tensor) -> None:
        super().__init__()
        self.shared = nn.Parameter(torch.zeros(len(stage.labels), size + 1))
        self.offsets = nn.Parameter(torch.zeros(len(stage.annotators), len(stage.labels), size + 1))
        self.shared.data[:, -1] = prior.logit(1e-3) if stage.multi_label else (prior + 1e-3).log()

    def matrix(self) -> Tensor:
        return torch.cat([self.shared, (self.shared + OFFSET_PACE * self.offsets).flatten(0, 1)])

    def forward(self, pooled: Tensor) -> Tensor:
        matrix = self.matrix()
        return functional.linear(pooled, matrix[:, :-1], matrix[:, -1])


def _stage(name: str, task: Task, examples: Sequence[Example]) -> Stage:
    taught, langs, counts = set(), set(), Counter[str | None]()
    for example in examples:
        langs.add(example.lang)
        if name in example.targets:
            taught.add(example.lang)
            counts.update(vote.annotator for vote in example.votes if task.single_votes and task.own_heads)
    if not taught:
        raise TrainingError(f"the data has no rows for the stage {name}")
    if lacking := task.multi_label and name != KINDS and langs - taught:
        raise TrainingError(
            f"no row in {min(lacking)} has labels for {name}: give their gold file as --targets"
        )
    frequent = [(who, n) for who, n in counts.most_common(MOST_OWN_HEADS) if who and n >= OWN_HEAD_FROM]
    annotators = {who: round(n / counts.total(), 4) for who, n in sorted(frequent)}
    return Stage(name=name, labels=task.labels, multi_label=task.multi_label, annotators=annotators)


def plan_encoder(name: str, fit: Fit, tasks: dict[str, Task], examples: Sequence[Example]) -> Encoder:
    stages = [_stage(stage, task, examples) for stage, task in tasks.items()]
    return Encoder(name=name, base=fit.base, window=fit.window, pooling=fit.pooling, stages=stages)


class Learner(nn.Module):
    def __init__(self, encoder: Encoder, fit: Fit, tasks: dict[str, Task], examples: Sequence[Example]):
        super().__init__()
        backbone, vocabulary = load_base(fit.base, fit.dropout)
        self.encoder, self.fit, self.tasks = encoder, fit, tasks
        self.reader = Reader(vocabulary, encoder)
        if fit.rank:
            _adapt(backbone, fit)
        self.network = Network(backbone, encoder, fit.dropout)
        nn.init.zeros_(self.network.strength.weight)
        totals, counts = {stage.name: np.zeros(len(stage.labels)) for stage in encoder.stages}, Counter[str]()
        for example in examples:
            counts.update(example.targets.keys())
            for name, target in example.targets.items():
                totals[name] += target.shares
        for stage in encoder.stages:
            if not counts[stage.name]:
                raise TrainingError(f"a fold has no rows for the stage {stage.name}: give more data")
            prior = torch.from_numpy(totals[stage.name] / counts[stage.name]).float()
            self.network.heads[stage.name] = Head(backbone.config.hidden_size, stage, prior)
        # Rare annotators get a bias, which takes their strictness out of the signal and is then dropped.
        own = {who for stage in encoder.stages for who in stage.annotators}
        rare = {vote.annotator for example in examples for vote in example.votes if vote.annotator} - own
        self.rare = {who: index for index, who in enumerate(sorted(rare), 1)}
        self.biases = nn.Embedding.from_pretrained(torch.zeros(len(rare) + 1, 1), False, padding_idx=0)
        if fit.start:
            self._take_over(Bundle.read(fit.start.bundle), fit.start.encoder)

    def _take_over(self, bundle: Bundle, name: str) -> None:
        """Start from a fitted encoder: its adapters, and its shared heads for stages with the same labels."""
        [old] = (encoder for encoder in bundle.manifest.encoders if encoder.name == name)
        tensors, weights = load(bundle.weights_of(old)), dict(self.network.named_parameters())
        for key, tensor in tensors.items():
            if not key.startswith("heads."):
                weights[key].data.copy_(tensor / LORA_SCALE if key.endswith("lora_up") else tensor)
        for stage in self.encoder.stages:
            if any((each.name, each.labels) == (stage.name, stage.labels) for each in old.stages):
                weight, bias = (tensors[f"heads.{stage.name}.{part}"] for part in ("weight", "bias"))
                shared = torch.cat([weight, bias[:, None]], 1)[: len(stage.labels)]
                weights[f"heads.{stage.name}.shared"].data.copy_(shared)

    def prepare_for(self, device: torch.device, bfloat16: bool) -> None:
        """Frozen weights need no fp32 copy. On a CPU, fused attention's backward pass is the slower one."""
        if device.type == "cpu":
            self.network.backbone.set_attn_implementation("eager")
        for weight in self.network.backbone.parameters():
            if bfloat16 and not weight.requires_grad:
                weight.data = weight.data.bfloat16()
        self.to(device).train()

    def read(self, examples: Sequence[Example]) -> Pieces:
        device, slices = self.biases.weight.device, []
        for post, example in enumerate(examples):
            first = 0
            for text in slices_of(example.text, self.fit.pooling):
                slices.append((text, post, first))
                first += passages_in(text)
        logits, strengths, places = [], [], list[tuple[int, int, bool]]()
        for batch in by_length(self.reader.windows([text for text, *_ in slices]), budget=2048, waste=96):
            inputs = [torch.from_numpy(x).to(device) for x in pad(batch)]
            filled, outputs = inputs[-1].any(-1), self.network(*inputs)
            logits.append(outputs[0][filled])
            strengths.append(outputs[1][filled])
            for window in batch:
                (_, post, first), number = slices[window.post], len(places)
                own = examples[post].own
                places += [(number, post, bool(own and first + at not in own)) for at in window.passages]
        windows, posts, filler = torch.tensor(places, device=device).T
        return Pieces(torch.cat(logits).float(), torch.cat(strengths).float(), windows, posts, filler.bool())

    def loss(self, batch: list[Example]) -> Tensor:
        pieces = self.read(batch)
        with torch.autocast(pieces.logits.device.type, enabled=False):
            return self._loss(batch, pieces) / self.fit.batch_size

    def _loss(self, batch: list[Example], pieces: Pieces) -> Tensor:
        """A post's votes are about its own passages. Filler around them is harmless."""
        of_post = pieces.posts == torch.arange(len(batch), device=pieces.posts.device)[:, None]
        own, filler = of_post & ~pieces.filler, (of_post & pieces.filler).float()
        filler = FILLER_WEIGHT * (filler / filler.sum(1, keepdim=True).clamp(1)).sum(0)
        by_strength = self._weights(pieces, own)
        shares = pieces.strengths.new_tensor([example.share for example in batch])
        strength = _binary_loss(by_strength @ pieces.strengths, shares, self.fit.temperature).sum()
        total = STRENGTH_WEIGHT * (strength + filler @ functional.softplus(pieces.strengths))
        parts = pieces.logits.split([stage.width for stage in self.encoder.stages], -1)
        for stage, logits, weight in zip(self.encoder.stages, parts, self.fit.stages.values(), strict=True):
            task = self.tasks[stage.name]
            if task.anywhere:
                odds = logits if stage.multi_label else logits[:, 1:2] - logits[:, :1]
                pooled = (
                    (_among(ANYWHERE_SHARPNESS * odds.detach().T[:, None], own) * logits.T[:, None]).sum(-1).T
                )
                total = total + weight * (stage.name != SUBJECT) * filler @ functional.softplus(odds).mean(1)
            else:
                pooled = by_strength @ logits
            if rows := [row for row, example in enumerate(batch) if stage.name in example.targets]:
                loss = self._vote_loss if task.single_votes else self._share_loss
                losses = loss(stage, pooled[rows], [batch[row] for row in rows])
                weights = losses.new_tensor([batch[row].targets[stage.name].weight for row in rows])
                total = total + weight * (losses * weights).sum()
        return total

    def _weights(self, pieces: Pieces, own: Tensor) -> Tensor:
        """Post × piece: what each counts in its window, times what that window counts in the post."""
        together = (pieces.windows == pieces.windows[:, None]) & (pieces.filler == pieces.filler[:, None])
        within = _among(self.fit.pooling.passage_sharpness * pieces.strengths, together)
        return _among(within.diagonal().clamp(1e-30).log() + BLEND_SHARPNESS * within @ pieces.strengths, own)

    def _share_loss(self, stage: Stage, logits: Tensor, examples: list[Example]) -> Tensor:
        shares = logits.new_tensor([example.targets[stage.name].shares for example in examples])
        if stage.multi_label:
            return _binary_loss(logits, shares, self.fit.temperature).mean(-1)
        return _choice_loss(logits, shares, self.fit.temperature)

    def _vote_loss(self, stage: Stage, logits: Tensor, examples: list[Example]) -> Tensor:
        heads: dict[str | None, int] = {who: index for index, who in enumerate(stage.annotators, 1)}
        votes = [
            (row, heads.get(v.annotator, 0), self.rare.get(v.annotator or "", 0), stage.labels.index(v.label))
            for row, example in enumerate(examples)
            for v in example.votes
        ]
        unvoted = self._share_loss(stage, logits[:, : len(stage.labels)], examples)
        if not votes:
            return unvoted
        rows, head, rare, labels = torch.tensor(votes, device=logits.device).T
        strictness = BIAS_PACE * self.biases(rare) * (torch.arange(len(stage.labels), device=rows.device) > 0)
        chosen = logits.unflatten(1, (-1, len(stage.labels)))[rows, head] + strictness
        losses = functional.cross_entropy(chosen, labels, reduction="none")
        if len(stage.labels) > 2:
            losses = losses.lerp(_ordinal_loss(chosen, labels), self.fit.ordinal)
        return unvoted.scatter_reduce(0, rows, losses, "mean", include_self=False)

    def trainable(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def export(self) -> dict[str, Tensor]:
        """The tensors that `load_network` merges into the base model."""
        tensors = {}
        for name, weight in self.network.named_parameters():
            if weight.requires_grad and not name.startswith("heads."):
                scaled = weight * LORA_SCALE if name.endswith("lora_up") else weight
                tensors[name] = scaled.half() if ".lora_" in name else scaled
        for name, head in self.network.heads.items():
            assert isinstance(head, Head)
            tensors[f"heads.{name}.weight"] = head.matrix()[:, :-1]
            tensors[f"heads.{name}.bias"] = head.matrix()[:, -1]
        return {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}


def _among(scores: Tensor, members: Tensor) -> Tensor:
    """For each row of `members`, the softmax of its members' scores."""
    return torch.where(members, scores, -1e4).softmax(-1)


def _binary_loss(logits: Tensor, shares: Tensor, temperature: float) -> Tensor:
    softer = shares if temperature == 1 else (shares.logit() / temperature).sigmoid()
    losses = functional.binary_cross_entropy_with_logits(logits / temperature, softer, reduction="none")
    return temperature**2 * losses


def _choice_loss(logits: Tensor, shares: Tensor, temperature: float) -> Tensor:
    softer = shares if temperature == 1 else functional.normalize(shares ** (1 / temperature), 1)
    return temperature**2 * functional.cross_entropy(logits / temperature, softer, reduction="none")


def _ordinal_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """The log loss of "more than k?" over every k, so that a near miss costs less than a far one."""
    at_most = logits.softmax(-1).cumsum(-1)[:, :-1]
    above = labels[:, None] > torch.arange(at_most.shape[1], device=labels.device)
    return -torch.where(above, 1 - at_most, at_most).clamp(1e-6).log().sum(-1)


def _adapt(backbone: nn.Module, fit: Fit) -> None:
    backbone.requires_grad_(False)
    layers = next(module for module in backbone.modules() if isinstance(module, nn.ModuleList))
    for parent in list(layers[fit.frozen_layers :].modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear):
                setattr(parent, name, Lora(child, fit.rank))
