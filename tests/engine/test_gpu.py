"""What can be shown of the GPU's path without one."""

import shutil

import pytest
import torch

from jurystream.servers.triton import LocalTriton
from jurystream_engine import gpu
from jurystream_engine.engine import Engine
from jurystream_engine.repository import compile_bundles
from jurystream_engine.torch_runners import TorchRunner
from jurystream_training.gpu_check import check


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def with_parts(card, driver, built_for="13.0", works=False):
        if card:
            (tmp_path / "nvidia0").touch()
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(gpu, "DEVICE_FILES", tmp_path)
        monkeypatch.setattr(gpu, "driver_cuda", lambda: driver)
        monkeypatch.setattr(torch.version, "cuda", built_for)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: works)

    return with_parts


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ((None,), "libcuda.so.1 is not found"),
        ((12,), "runs CUDA 12, but torch is built for CUDA 13, which needs driver 580"),
        ((13, None), "built without CUDA"),
        ((13,), "finds no device"),
    ],
)
def test_an_unusable_gpu_is_an_error_unless_the_cpu_is_asked_for(machine, monkeypatch, parts, cause):
    machine(True, *parts)
    with pytest.raises(gpu.GpuError, match=cause):
        gpu.uses_gpu("auto")
    assert not gpu.uses_gpu("cpu")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert not gpu.uses_gpu("auto")


@pytest.mark.parametrize("driver", [None, 13])
def test_a_machine_with_no_card_uses_its_cpu_unless_cuda_is_asked_for(machine, driver):
    machine(False, driver)
    assert not gpu.uses_gpu("auto")
    with pytest.raises(gpu.GpuError):
        gpu.uses_gpu("cuda")


def test_a_working_gpu_is_used_even_with_no_device_file(machine):
    machine(False, 13, works=True)
    assert gpu.uses_gpu("auto")


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ("CUDA error: no kernel image is available for execution on the device\nmore", "does not suit"),
        ("CUDA out of memory. Tried to allocate 368.00 MiB.", "memory is full"),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", "memory is full"),
        ("CUDA error: CUDA-capable device(s) is/are busy or unavailable", "busy or unavailable"),
    ],
)
def test_an_old_or_full_card_is_not_called_a_damaged_cache(machine, monkeypatch, germs, plain, said, cause):
    def upload(*_, **__):
        raise RuntimeError(said)

    compiled = next(iter(compile_bundles([germs], plain.cache_dir).values()))
    machine(True, 13, works=True)
    monkeypatch.setattr(TorchRunner, "load", upload)
    with pytest.raises(gpu.GpuError, match=cause) as caught:
        Engine.load(compiled)
    advice = LocalTriton(compiled, plain, [germs]).advice(f"failed to load: {caught.value}")
    assert "delete" not in f"{caught.value}{advice}"


def test_weights_are_halved_before_they_are_uploaded():
    network, uploaded = torch.nn.Module(), []
    network.backbone = torch.nn.Linear(2, 2)
    network.to = lambda device: uploaded.append((device, network.backbone.weight.dtype))
    TorchRunner(network, "cuda", half=True)
    assert uploaded == [("cuda", torch.float16)]


def test_a_compiled_model_runs_in_torch_without_its_base_model(germs, plain, tmp_path):
    compiled = shutil.copytree(
        next(iter(compile_bundles([germs], plain.cache_dir).values())), tmp_path / "copy"
    )
    engine = Engine.load(compiled, threads=1, device="cpu")
    lost = engine.encoder.model_copy(
        update={"base": engine.encoder.base.model_copy(update={"model": "/gone"})}
    )
    in_torch = Engine(lost, engine.reader.vocabulary, TorchRunner.load(compiled, lost, "cpu", half=False))
    texts = ["the sunny bus", "the thunder today"]
    assert in_torch.probabilities(texts) == pytest.approx(engine.probabilities(texts), abs=0.02)


def test_the_gpu_check_passes_on_the_cpu_with_a_tiny_encoder(tmp_path):
    findings = dict(check(tmp_path, "cpu", posts=20, layers=1, size=64))
    assert list(findings.values()) == [True] * 4, findings
