"""The commands in the manual's "Changing the model", as they are written there, on tiny bundles."""

import json
import re
import shlex
import shutil
from pathlib import Path

from jurystream.servers.process import Service, free_port, listening
from jurystream.stream.clients import read_to_end
from tests.rig import Rig, command, until


def documented_steps():
    page = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text()
    section = page.partition("## Changing the model")[2].partition("\n## ")[0]
    for block in re.findall(r"```sh\n(.*?)```", section, re.DOTALL):
        words = shlex.split(block.replace("\\\n", ""))
        program = words.index("jurystream")
        assert "export" not in words  # the later steps would inherit it
        yield words[program + 1 :], dict(word.split("=") for word in words[:program])


def test_a_shadow_run_a_change_of_model_and_the_way_back_keep_every_language(
    plain, kafka, deciding, tmp_path
):
    new = shutil.copytree(deciding.path, tmp_path / "new")
    manifest = json.loads((new / "manifest.json").read_text())
    (new / "manifest.json").write_text(json.dumps(manifest | {"name": "new"}))
    tiny = {"open": deciding.path, "./new": new}
    serve_both, shadow, replace, serve_new, serve_both_again, go_back, serve_old = documented_steps()
    port, old = free_port(), [str(deciding.path)]
    settings = plain.but(
        kafka=kafka, triton=f"127.0.0.1:{port}", triton_port=port, data_dir=tmp_path, threads=1
    )

    with Rig(settings, tmp_path) as rig:

        def run(step):
            arguments, variables = step
            process = Service(tmp_path / "commands.log")
            rig.callback(process.stop)
            process.spawn(
                command(*(tiny.get(word, word) for word in arguments)),
                rig.settings.environment() | variables,
                lambda: listening(settings.triton),
            )
            return process

        def judges(topic):
            """For a new post in each language: the bundles that gave its action and its labels."""
            keys = [f"forum:{lang}{len(rig.sent)}" for lang in ("de", "en", "es")]
            for key in keys:
                rig.produce(None, rig.post(key[6:], lang=key[6:8]))
            rig.sender.flush()
            until(lambda: topic in rig.admin.list_topics(timeout=30).topics)

            def labels():
                found = {r.key().decode(): json.loads(r.value()) for r in read_to_end(rig.settings, [topic])}
                return found.keys() >= {*keys} and [found[key] for key in keys]

            return [(x["action_model"].split("@")[0], x["model"].split("/")[0]) for x in until(labels)]

        def decided_by(name):
            return [(name, name)] * 3

        triton, live = run(serve_both), rig.settings.labels_topic
        worker, shadowing = rig.worker(wait=False, bundle=old), run(shadow)
        assert judges(shadow[1]["JURYSTREAM_LABELS_TOPIC"]) == decided_by("new")
        assert judges(live) == decided_by(deciding.manifest.name)
        assert "new@" not in json.dumps(rig.labels())
        shadowing.stop()

        assert deciding.manifest.provenance.terms in worker.log.read_text()
        worker.stop()
        worker = run(replace)
        assert judges(live) == decided_by("new")
        triton.stop()
        triton = run(serve_new)
        assert judges(live) == decided_by("new")

        triton.stop()
        triton = run(serve_both_again)
        worker.stop()
        run(go_back)
        assert judges(live) == decided_by(deciding.manifest.name)
        triton.stop()
        run(serve_old)
        assert judges(live) == decided_by(deciding.manifest.name)
        rig.accounted_for()
