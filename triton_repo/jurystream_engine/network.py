"""One encoder with its heads, which answer for each piece of a window."""

from pathlib import Path

import numpy as np
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from jurystream.model.bundle import BundleError
from jurystream.model.manifest import Base, Encoder
from jurystream_engine.vocabulary import EMBEDDINGS, Vocabulary

MERGED = "network.safetensors"


def load_base(base: Base, dropout: float = 0.0) -> tuple[transformers.PreTrainedModel, Vocabulary]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    configs = transformers.CONFIG_MAPPING[base.architecture] if base.architecture else transformers.AutoConfig
    try:
        config = configs.from_pretrained(base.model, revision=base.revision or "main")
        config.update({"hidden_dropout_prob": dropout, "attention_probs_dropout_prob": 0.0})
        config.num_hidden_layers = base.layers or config.num_hidden_layers
        model = transformers.AutoModel.from_pretrained(
            base.model, revision=base.revision, config=config, dtype=torch.float32
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            base.model, revision=base.revision, config=config
        )
    except (OSError, ValueError) as error:
        raise BundleError(f"could not load the base model {base.model}: {error}") from error
    model.pooler = None
    return model, Vocabulary(tokenizer.backend_tokenizer)


class Network(nn.Module):
    def __init__(self, backbone: transformers.PreTrainedModel, encoder: Encoder, dropout: float = 0) -> None:
        super().__init__()
        size = backbone.config.hidden_size
        self.backbone = backbone
        self.dropout = nn.Dropout(dropout)
        self.strength = nn.Linear(size, 1)
        self.heads = nn.ModuleDict({stage.name: nn.Linear(size, stage.width) for stage in encoder.stages})

    def forward(self, inputs: Tensor, attention_mask: Tensor, pieces: Tensor) -> tuple[Tensor, ...]:
        """Window × piece × logit for all heads, and window × piece for how strongly each piece offends.

        `inputs` are the tokens' ids, or their embeddings.
        """
        given = {"inputs_embeds" if inputs.is_floating_point() else "input_ids": inputs}
        tokens = self.backbone(**given, attention_mask=attention_mask).last_hidden_state
        vectors = nn.functional.layer_norm(pieces @ tokens.float(), [self.strength.in_features])
        dropped = self.dropout(vectors)
        return torch.cat([head(dropped) for head in self.heads.values()], -1), self.strength(vectors)[..., 0]


def load_network(encoder: Encoder, folder: Path) -> tuple[Network, Vocabulary]:
    """The base model with a bundle's weights merged in, ready for inference."""
    backbone, vocabulary = load_base(encoder.base)
    network = Network(backbone, encoder).eval().requires_grad_(False)
    state, fitted = network.state_dict(), load_file(folder / encoder.weights)
    for name, tensor in fitted.items():
        layer, _, part = name.rpartition(".")
        if part == "lora_up":
            state[f"{layer}.weight"].addmm_(tensor.float(), fitted[f"{layer}.lora_down"].float())
        elif part != "lora_down":
            state[name].copy_(tensor)
    return network, vocabulary


def save_merged(network: Network, folder: Path) -> None:
    """All that `load_merged` needs, so that serving never asks the Hub for the base model."""
    table = network.backbone.get_input_embeddings().weight
    np.save(folder / EMBEDDINGS, table.detach().half().numpy())  # type: ignore[operator]
    rest = {
        name: weight.data.contiguous() for name, weight in network.named_parameters() if weight is not table
    }
    save_file(rest, folder / MERGED)
    network.backbone.config.save_pretrained(folder)


def load_merged(encoder: Encoder, folder: Path) -> Network:
    config = transformers.AutoConfig.from_pretrained(folder, local_files_only=True)
    backbone = transformers.AutoModel.from_config(config, dtype=torch.float32)
    backbone.pooler = None
    network = Network(backbone, encoder).eval().requires_grad_(False)
    table, saved = backbone.get_input_embeddings().weight, load_file(folder / MERGED)
    for name, weight in network.named_parameters():
        weight.copy_(torch.from_numpy(np.load(folder / EMBEDDINGS)) if weight is table else saved[name])
    return network
