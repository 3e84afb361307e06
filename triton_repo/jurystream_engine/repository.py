"""Build a Triton model repository from the model template and bundles."""

import fcntl
import json
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from string import Template

from jurystream.model.bundle import Bundle, BundleError
from jurystream.model.readout import MAX_BATCH
from jurystream.model.sight import MODEL
from jurystream_engine.gpu import Device, uses_gpu

TEMPLATE = Path(__file__).parent / "model"
PICTURES = Path(__file__).parent / "pictures"
COMPILED = "compiled-4"  # a new number whenever export.py writes something else


def compile_bundles(bundles: Sequence[Bundle], cache: Path) -> dict[str, Path]:
    """Each model's compiled folder. First use downloads the base model."""
    root = cache.resolve() / COMPILED
    root.mkdir(parents=True, exist_ok=True)
    with (root / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        models = [(str(bundle.path), name, str(root / name)) for bundle in bundles for name in bundle.models]
        if missing := [model for model in models if not Path(model[2]).exists()]:
            print(f"Compiling {', '.join(model[1] for model in missing)} (first use only)", file=sys.stderr)
            command = [sys.executable, "-P", "-m", "jurystream_engine.export", json.dumps(missing)]
            if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.__stderr__).returncode:
                raise BundleError("compiling failed, for the cause above")
    return {name: Path(folder) for _, name, folder in models}


def build_repository(
    bundles: Sequence[Bundle], cache: Path, target: Path, threads: int = 0, device: Device = "auto"
) -> None:
    uses_gpu(device)  # an unusable one is reported here, and not from inside Triton
    compiled = compile_bundles(bundles, cache)
    for bundle in bundles:
        for name, encoder in bundle.models.items():
            _fill_in(
                TEMPLATE / "1" / "model.py",
                TEMPLATE / "config.pbtxt",
                target / name,
                max_batch=MAX_BATCH,
                width=sum(stage.width for stage in encoder.stages),
                compiled=json.dumps(str(compiled[name]), ensure_ascii=False),
                threads=threads,
                device=device,
            )


def add_recogniser(target: Path, threads: int = 0) -> None:
    python = json.dumps(sys.executable, ensure_ascii=False)
    _fill_in(
        PICTURES / "triton_model.py",
        PICTURES / "config.pbtxt",
        target / MODEL,
        python=python,
        threads=threads,
    )


def _fill_in(script: Path, config: Path, model: Path, **values: object) -> None:
    (model / "1").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(script, model / "1" / "model.py")
    (model / "config.pbtxt").write_text(Template(config.read_text()).safe_substitute(values))
