"""The files under deploy/, and the real programs that read them."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

import pytest
import yaml

from jurystream.servers.process import Service

ROOT = Path(__file__).parents[2]
DEPLOY, TOOLS = ROOT / "deploy", ROOT / ".tools"
ALERTS = DEPLOY / "prometheus" / "alerts.yml"
DASHBOARD = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]


def need_tools():
    if not (TOOLS / "installed").exists():
        pytest.skip("run tests/deploy/install-tools first")


def tool(name):
    need_tools()
    return TOOLS / "bin" / name


class FailedError(Exception):
    pass


def run(*command, given=None):
    done = subprocess.run(command, input=given, capture_output=True, text=True, timeout=600)
    if done.returncode:
        raise FailedError(done.stdout + done.stderr)
    return done.stdout


class Server(Service):
    grace = 0

    def __init__(self, name, command, answers, folder):
        super().__init__(folder / f"{name}.log")
        self.name, self.command, self.answers = name, command, answers

    def start(self):
        self.spawn(self.command, os.environ, self.answers)


@cache
def _rendered(overlay):
    return run(tool("kubectl"), "kustomize", DEPLOY / "kubernetes" / overlay)


def manifests(overlay, kind=None):
    return [each for each in yaml.safe_load_all(_rendered(overlay)) if kind in (None, each["kind"])]


def pod_of(deployment):
    template = deployment["spec"]["template"]
    metadata = template["metadata"] | {"name": deployment["metadata"]["name"]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
