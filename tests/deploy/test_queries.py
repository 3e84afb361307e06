"""Prometheus finds the manifests' pods through the API server, and scrapes the code's own metric objects."""

import json
import math
import re
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
import requests
import yaml
from prometheus_client import CollectorRegistry, start_http_server

from jurystream.servers.process import free_port, listening
from tests.deploy.tools import ALERTS, DASHBOARD, DEPLOY, RULES, Server, manifests, pod_of, tool

TARGETS = {
    f"{panel['title']} {target['refId']}": target
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", ())
}
VARIABLES = {"$namespace": "jurystream", "$lang": ".*", "$__rate_interval": "5m", "$__range": "6h"}
SELECTOR = re.compile(r"\b(?:[a-z]+_\w+|up)\b(?!\()(?:\{[^}]*\})?")
GROUPING = re.compile(r"\b(?:by|on) \(([^)]*)\)")


def filled_in(query):
    return re.sub(r"\$\w+", lambda name: VARIABLES[name[0]], query)


def scaling_query():
    return manifests("cpu", "ScaledObject")[0]["spec"]["triggers"][0]["metadata"]["query"]


class Prometheus:
    def __init__(self):
        self.address = f"127.0.0.1:{free_port()}"

    def ready(self):
        return listening(self.address) and requests.get(f"http://{self.address}/-/ready", timeout=60).ok

    def get(self, path, **parameters):
        answer = requests.get(f"http://{self.address}/api/v1/{path}", parameters, timeout=60).json()
        assert answer["status"] == "success", answer
        return answer["data"]

    def ask(self, query):
        return self.get("query", query=filled_in(query))["result"]

    def values(self, query):
        return [float(series["value"][1]) for series in self.ask(query)]


def place_pods(cluster, ports):
    """As a kubelet would report them, had it started them on our own ports."""
    pods = [pod_of(deployment) for deployment in manifests("cpu", "Deployment")]
    for pod in pods:
        for port in pod["spec"]["containers"][0]["ports"]:
            port["containerPort"] = ports[port["name"] if port["name"] == "grpc" else pod["metadata"]["name"]]
        pod["metadata"]["name"] += "-running"
    cluster.kubectl("create", objects=pods)
    status = json.dumps({"status": {"phase": "Running", "podIP": "127.0.0.1"}})
    cluster.kubectl("patch", "--subresource=status", "--type=merge", f"--patch={status}", objects=pods)


@pytest.fixture(scope="module")
def prometheus(cluster, tmp_path_factory):
    folder, ports = tmp_path_factory.mktemp("prometheus"), {}
    config = yaml.safe_load((DEPLOY / "prometheus" / "scrape.yml").read_text())
    [job] = config["scrape_configs"]
    job["kubernetes_sd_configs"][0]["kubeconfig_file"] = str(cluster.config)
    job["scrape_interval"] = "1s"
    config |= {"global": {"evaluation_interval": "1s"}, "rule_files": [str(ALERTS)]}
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    with ExitStack() as held:
        for role in ("worker", "api"):
            ports[f"jurystream-{role}"] = port = free_port()
            command = [sys.executable, "-P", Path(__file__).with_name("exporter.py"), role, str(port)]
            held.enter_context(Server(role, command, partial(listening, f"127.0.0.1:{port}"), folder))
        for name in ("jurystream-triton", "grpc"):  # of Triton, the queries use only `up`
            empty, _ = start_http_server(0, "127.0.0.1", CollectorRegistry())
            held.callback(empty.server_close)
            held.callback(empty.shutdown)
            ports[name] = empty.server_port
        place_pods(cluster, ports)
        server = Prometheus()
        command = [
            tool("prometheus"),
            f"--config.file={folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={folder / 'samples'}",
            f"--web.listen-address={server.address}",
        ]
        held.enter_context(Server("prometheus", command, server.ready, folder))
        deadline = time.monotonic() + 300
        while server.values("count(sum_over_time(up[5m]) >= 3) >= 3") == []:
            assert time.monotonic() < deadline, server.get("targets")
            time.sleep(0.5)
        yield server


def test_each_pod_is_scraped_once_under_its_own_job(prometheus):
    targets = [series["metric"] for series in prometheus.ask("up")]
    assert sorted((target["namespace"], target["job"]) for target in targets) == [
        ("jurystream", f"jurystream-{role}") for role in ("api", "triton", "worker")
    ]


def test_every_metric_and_label_that_a_query_names_is_exported(prometheus):
    queries = [each["expr"] for each in [*RULES, *TARGETS.values()]] + [scaling_query()]
    selectors = {found for query in queries for found in SELECTOR.findall(GROUPING.sub("", filled_in(query)))}
    selectors.discard("group_left")
    assert len(selectors) > 30
    assert [each for each in selectors if not prometheus.ask(f"last_over_time({each}[5m])")] == []
    groupings = [found.split(", ") for query in queries for found in GROUPING.findall(query)]
    matched = re.findall(r'(\w+)(?:=|!=|=~|!~)"', " ".join(queries))
    assert {*matched}.union(*groupings) <= {*prometheus.get("labels")}


def test_prometheus_evaluates_every_rule(prometheus):
    rules = [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]
    assert {rule["name"]: rule["health"] for rule in rules} == {rule["alert"]: "ok" for rule in RULES}


@pytest.mark.parametrize("name", TARGETS)
def test_each_query_of_the_dashboard_gives_numbers_and_fills_its_legend(prometheus, name):
    found = prometheus.ask(TARGETS[name]["expr"])
    assert found
    for series in found:
        assert math.isfinite(float(series["value"][1]))
        assert {*re.findall(r"{{(\w+)}}", TARGETS[name]["legendFormat"])} <= series["metric"].keys()


def test_the_dashboard_and_the_scaler_read_what_was_counted(prometheus):
    for name, value in {
        "Backlog A": 4500,
        "Models away A": 0,
        "Share flagged A": 0.25,
        "Share not scored A": 0.2,
        "Mean score A": 0.3,
    }.items():
        assert prometheus.values(TARGETS[name]["expr"]) == [pytest.approx(value, rel=0.25)], name
    assert prometheus.values(scaling_query()) == [4500]


def test_the_dashboards_variables_find_their_choices(prometheus):
    choices = {}
    for variable in DASHBOARD["templating"]["list"]:
        if asked := re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]):
            choices[variable["name"]] = prometheus.get(f"label/{asked[2]}/values", **{"match[]": asked[1]})
    assert choices == {"namespace": ["jurystream"], "lang": ["de"]}
