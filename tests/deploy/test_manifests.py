import json
from pathlib import Path

import pytest
import yaml

from jurystream.settings import Settings
from tests.deploy.tools import DEPLOY, RULES, FailedError, manifests, need_tools, pod_of, run

OVERLAYS = pytest.mark.parametrize("overlay", ["cpu", "gpu"])
CUSTOM = {"ScaledObject", "PodMonitor"}
NAME = "app.kubernetes.io/name"


def check_custom(resources):
    need_tools()
    return run("node", Path(__file__).with_name("custom_resources.mjs"), given=json.dumps(resources)).split()


def containers(overlay):
    pods = map(pod_of, manifests(overlay, "Deployment"))
    return {container["args"][0]: container for pod in pods for container in pod["spec"]["containers"]}


@OVERLAYS
def test_the_api_server_takes_every_object_and_admits_the_pods_as_restricted(cluster, overlay):
    objects = [each for each in manifests(overlay) if each["kind"] not in CUSTOM]
    objects += map(pod_of, manifests(overlay, "Deployment"))
    said = cluster.kubectl("create", "--dry-run=server", "--validate=strict", objects=objects)
    assert said.count("created (server dry run)") == len(objects)


def test_the_api_server_would_refuse_a_misspelt_field_and_a_privileged_pod(cluster):
    misspelt, privileged, _ = map(pod_of, manifests("cpu", "Deployment"))
    misspelt["spec"]["containers"][0]["readynessProbe"] = {}
    del privileged["spec"]["securityContext"]
    with pytest.raises(FailedError, match=r"(?s)unknown field.*readynessProbe.*violates PodSecurity"):
        cluster.kubectl("create", "--dry-run=server", "--validate=strict", objects=[misspelt, privileged])


def test_custom_resources_fit_their_schemas():
    rules = yaml.safe_load(run(DEPLOY / "prometheus" / "as-resource.sh"))
    assert [rule for group in rules["spec"]["groups"] for rule in group["rules"]] == RULES
    custom = [each for each in manifests("cpu") if each["kind"] in CUSTOM]
    assert {*check_custom([*custom, rules])} == {*CUSTOM, "PrometheusRule"}


@pytest.mark.parametrize(("field", "value"), [("maxReplicaCount", "six"), ("maxReplicas", 6)])
def test_those_schemas_would_refuse_a_wrong_type_and_a_misspelt_field(field, value):
    [scaling] = manifests("cpu", "ScaledObject")
    scaling["spec"][field] = value
    with pytest.raises(FailedError, match=f"spec.{field}"):
        check_custom([scaling])


@OVERLAYS
def test_each_command_takes_its_settings_and_listens_where_it_is_probed(overlay, monkeypatch):
    maps = {each["metadata"]["name"]: each["data"] for each in manifests(overlay, "ConfigMap")}
    listens = {
        "serve": {"grpc": "triton_port", "metrics": "triton_metrics_port"},
        "worker": {"metrics": "health_port"},
        "api": {"http": "api_port"},
    }
    loaded = {}
    for command, container in containers(overlay).items():
        variables = maps[container["envFrom"][0]["configMapRef"]["name"]]
        variables = variables | {each["name"]: each.get("value", "2") for each in container["env"]}
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            loaded[command] = settings = Settings.load()
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        assert ports == {name: getattr(settings, setting) for name, setting in listens[command].items()}
        assert settings.host == "0.0.0.0"
        for kind in ("startup", "readiness", "liveness"):
            probe = container[f"{kind}Probe"]
            assert (probe.get("httpGet") or probe["tcpSocket"])["port"] in ports
        assert (memory := container["resources"]["limits"]["memory"])
        if container["image"].startswith("registry.example/jurystream-triton"):  # or it is the first evicted
            assert container["resources"]["requests"]["memory"] == memory

    [triton] = [each for each in manifests(overlay, "Service") if each["spec"].get("clusterIP") == "None"]
    assert loaded["worker"].triton == f"{triton['metadata']['name']}:{loaded['serve'].triton_port}"
    assert loaded["api"].triton is None
    assert containers(overlay)["api"]["image"] == containers(overlay)["serve"]["image"]
    assert [settings.bundle for settings in loaded.values()] == [["open"]] * 3
    assert (loaded["serve"].device == "cuda") == (overlay == "gpu")


def test_each_triton_has_one_gpu_or_none():
    assert containers("gpu")["serve"]["resources"]["limits"]["nvidia.com/gpu"] == 1
    assert "nvidia.com/gpu" not in containers("cpu")["serve"]["resources"]["limits"]


def test_selectors_find_their_pods():
    pods = {pod["metadata"]["labels"][NAME]: pod for pod in map(pod_of, manifests("cpu", "Deployment"))}
    ports = {
        name: {port["name"] for port in pod["spec"]["containers"][0]["ports"]} for name, pod in pods.items()
    }
    for service in manifests("cpu", "Service"):
        assert service["spec"]["selector"] == {NAME: service["metadata"]["name"]}
        assert service["spec"]["ports"][0]["targetPort"] in ports[service["metadata"]["name"]]

    [monitor] = (each["spec"] for each in manifests("cpu", "PodMonitor"))
    assert {*monitor["selector"]["matchExpressions"][0]["values"]} == pods.keys()
    scraped = {endpoint["port"] for endpoint in monitor["podMetricsEndpoints"]}
    assert all(len(scraped & names) == 1 for names in ports.values())

    [policy] = (each["spec"] for each in manifests("cpu", "NetworkPolicy"))
    [inference] = (rule for rule in policy["ingress"] if {"port": "grpc"} in rule["ports"])
    selected = [each["podSelector"]["matchLabels"][NAME] for each in (*inference["from"], policy)]
    assert {*selected, "jurystream-api"} == pods.keys()
