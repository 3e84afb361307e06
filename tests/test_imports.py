"""Imports run one way."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# From the bottom up. A part may import those on earlier lines, and none on its own.
LAYERS = [
    "errors",
    "messages",
    "model excerpts logs schemas",
    "jurystream_engine schemes",
    "systems",
    "settings",
    "backends pictures referee",
    "moderation",
    "datasets",
    "events",
    "stream api",
    "servers console",
    "evaluation",
    "jurystream_training",
    "cli",
    "__init__ __main__",
]
HEIGHT = {part: height for height, line in enumerate(LAYERS) for part in line.split()}


def part_of(module):
    package, _, rest = module.partition(".")
    return rest.partition(".")[0] if package == "jurystream" else package


def imports():
    for folder in ("worker", "training", "triton_repo"):
        for file in (ROOT / folder).rglob("*.py"):
            own = part_of(".".join(file.relative_to(ROOT / folder).with_suffix("").parts))
            for node in ast.walk(ast.parse(file.read_text())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    assert not getattr(node, "level", 0), f"{file} has a relative import"
                    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                    for name in (prefix + alias.name for alias in node.names):
                        if name.startswith("jurystream") and part_of(name) != own:
                            yield file.relative_to(ROOT), own, part_of(name)


def test_each_part_imports_only_those_below_it():
    found = list(imports())
    assert len(found) > 100
    assert {f"{file} imports {part}" for file, own, part in found if HEIGHT[part] >= HEIGHT[own]} == set()


def test_the_engine_imports_only_the_model():
    assert {part for _, own, part in imports() if own == "jurystream_engine"} == {"model", "errors"}


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        (
            "from jurystream import Moderator, Post, Verdict",
            "torch openvino scipy sklearn confluent_kafka faust PIL rapidocr",
        ),
        ("import jurystream.cli.main, jurystream.cli.commands.worker", "torch openvino scipy sklearn jinja2"),
        ("import jurystream_engine.engine", "torch ftfy emoji"),  # each Triton model would hold them
    ],
)
def test_a_base_install_is_enough(statement, unwanted):
    check = f"import sys; sys.modules.update(dict.fromkeys({unwanted.split()})); {statement}"
    done = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
