"""A real chat server with a tiny model. It proves the protocol, and says nothing about accuracy."""

import json
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from jurystream.servers.process import free_port
from tests.rig import until

TOOLS = Path(__file__).parents[2] / ".tools" / "chat"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
KEY = "a-key"


def convert(folder, out):
    """conda-forge's llama.cpp comes without its converter."""
    import gguf
    from safetensors.torch import load_file

    config, tokenizer, chat = (
        json.loads((folder / f"{name}.json").read_text())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    writer = gguf.GGUFWriter(out, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    vocabulary, special = tokenizer["model"]["vocab"], {x["content"] for x in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens := sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([gguf.TokenType["CONTROL" if x in special else "NORMAL"] for x in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in load_file(folder / "model.safetensors").items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # it rotates neighbours, not a head's halves
            tensor = tensor.reshape(-1, 2, size // 2, tensor.shape[1]).transpose(1, 2).reshape(tensor.shape)
        array = (tensor.half() if tensor.ndim > 1 else tensor.float()).numpy()
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def llama_cpp(folder):
    """Gives the settings that name it."""
    from huggingface_hub import snapshot_download

    if not (TOOLS / "installed").exists():
        pytest.skip("run tests/referee/install-tools first")
    if not (model := TOOLS / "tiny.gguf").exists():
        files = snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"])
        convert(Path(files), model.with_suffix(".part"))
        model.with_suffix(".part").replace(model)
    port = free_port()
    options = f"--host 127.0.0.1 --port {port} --api-key {KEY} --ctx-size 4096 --parallel 1 --threads 1"

    def healthy():
        assert server.poll() is None, (folder / "log").read_text()
        with suppress(OSError), build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/health"):
            return True

    command = [TOOLS / "bin" / "llama-server", "--model", model, *options.split()]
    with (folder / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            until(healthy)
            url = f"http://127.0.0.1:{port}/v1"
            yield {"referee_url": url, "referee_model": "tiny", "referee_key": KEY, "referee_timeout": 300}
        finally:
            server.kill()
