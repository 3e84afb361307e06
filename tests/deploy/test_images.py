"""Compose's file, the Dockerfile and the notices, as far as they can be checked without Docker."""

import re
import tomllib
from importlib.metadata import distribution

import pytest
import yaml
from packaging.requirements import Requirement

from jurystream.model.bundle import Bundle, shipped
from jurystream.settings import Settings
from tests.deploy.tools import ROOT

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


@pytest.mark.parametrize("shell", [{}, {"JURYSTREAM_BUNDLE": "open,germs"}])
def test_each_service_loads_open_unless_it_is_told_otherwise(monkeypatch, shell):
    loaded = {}
    for name in SERVICES.keys() - {"kafka"}:
        with monkeypatch.context() as patch:
            for variable, value in SERVICES[name]["environment"].items():
                patch.setenv(
                    variable, re.sub(r"\$\{(\w+):-(.*)}", lambda x: shell.get(x[1], x[2]), str(value))
                )
            loaded[name] = Settings.load()
    assert [each.bundle for each in loaded.values()] == [["open", "germs"] if shell else ["open"]] * 5
    assert (loaded["triton-gpu"].device, loaded["api"].triton) == ("cuda", None)
    assert SERVICES["api"]["build"]["target"] == "triton"


def test_the_notice_names_every_bundle_and_goes_into_the_package_and_the_images():
    notice, project = (
        (ROOT / "NOTICE").read_text(),
        tomllib.loads((ROOT / "pyproject.toml").read_text())["project"],
    )
    for name in shipped():
        licence = re.split("[:,]", Bundle.read(name).manifest.provenance.terms)[0]
        assert re.search(rf"^  {name} +{licence}", notice, re.MULTILINE)
        assert licence.replace(" ", "-").lower() in project["license"].lower()
    assert "NOTICE" in project["license-files"]
    assert {f"!{file}" for file in project["license-files"]} <= {
        *(ROOT / ".dockerignore").read_text().split()
    }


def test_the_notice_names_each_package_in_the_images_whose_licence_is_copyleft():
    extras = re.findall(r"/source\[(.*)]", (ROOT / "triton_repo" / "Dockerfile").read_text())
    wanted, seen, copyleft = [Requirement(f"jurystream[{','.join(extras)}]")], set(), set()
    while wanted:
        asked = wanted.pop()
        package = distribution(asked.name)
        for extra in {"", *asked.extras}:
            if (package.name, extra) not in seen:
                seen.add((package.name, extra))
                needs = map(Requirement, package.requires or [])
                wanted += [x for x in needs if not x.marker or x.marker.evaluate({"extra": extra})]
        terms = [package.metadata.get(name, "")[:80] for name in ("License", "License-Expression")]
        if re.search("GPL|MPL", str([*terms, *package.metadata.get_all("Classifier", [])])):
            copyleft.add(package.name)
    notice = (ROOT / "NOTICE").read_text()
    assert "certifi" in copyleft
    assert [name for name in copyleft if name not in notice] == []
