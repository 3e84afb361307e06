import re
from pathlib import Path

import yaml

from tests.deploy.tools import ALERTS, ROOT, RULES, manifests, run, tool

CASES = Path(__file__).with_name("alert_cases.yml")


def test_promtool_takes_the_rules():
    assert f"{len(RULES)} rules found" in run(tool("promtool"), "check", "rules", ALERTS)


def test_each_alert_fires_when_it_should_and_no_other_does():
    assert "SUCCESS" in run(tool("promtool"), "test", "rules", CASES)


def test_each_alert_has_a_case_and_a_row_in_the_docs():
    alerts = {rule["alert"] for rule in RULES}
    assert {*re.findall(r'alertname="(\w+)"', CASES.read_text())} == alerts
    assert {*re.findall(r"`(Jurystream\w+)`", (ROOT / "docs" / "kubernetes.md").read_text())} == alerts


def test_the_scaler_counts_a_partition_once_and_knows_no_lag_during_an_outage(tmp_path):
    query = manifests("cpu", "ScaledObject")[0]["spec"]["triggers"][0]["metadata"]["query"]
    series = {}
    for instance, lags in {"a": {0: 900, 1: 50}, "b": {1: 40}}.items():
        target = f'namespace="jurystream", job="jurystream-worker", instance="{instance}"'
        series[f"jurystream_ready{{{target}}}"] = "1 0"
        for partition, lag in lags.items():
            series[f'jurystream_lag_records{{{target}, topic="t", partition="{partition}"}}'] = f"{lag} 99999"
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [
            {"expr": query, "eval_time": "0m", "exp_samples": [{"labels": "{}", "value": 950}]},
            {"expr": query, "eval_time": "1m", "exp_samples": []},
        ],
    }
    (tmp_path / "case.yml").write_text(yaml.safe_dump({"tests": [case]}))
    assert "SUCCESS" in run(tool("promtool"), "test", "rules", tmp_path / "case.yml")
