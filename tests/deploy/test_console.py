import shutil

import yaml

from jurystream.settings import Settings
from tests.deploy.tools import DEPLOY, pod_of, run, tool


def test_the_consoles_component_is_admitted_and_listens_where_it_is_probed(cluster, tmp_path, monkeypatch):
    shutil.copytree(DEPLOY / "kubernetes", tmp_path, dirs_exist_ok=True)
    base = tmp_path / "base" / "kustomization.yaml"
    base.write_text(base.read_text().replace("# - ../console", "- ../console"))
    everything = yaml.safe_load_all(run(tool("kubectl"), "kustomize", tmp_path / "cpu"))
    own = {each["kind"]: each for each in everything if each["metadata"]["name"].endswith("console")}
    pod = pod_of(own["Deployment"])
    said = cluster.kubectl("create", "--dry-run=server", "--validate=strict", objects=[*own.values(), pod])
    assert said.count("created (server dry run)") == 4

    [container] = pod["spec"]["containers"]
    for variable in container["env"]:
        monkeypatch.setenv(variable["name"], variable.get("value", "postgresql://db/console"))
    assert Settings.load().console_port == container["ports"][0]["containerPort"]
    assert container["image"].startswith("registry.example/")
    assert own["Service"]["spec"]["selector"] == pod["metadata"]["labels"]
