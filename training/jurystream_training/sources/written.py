"""The project's own comments, which are model-written and model-labelled."""

from collections.abc import Iterator
from pathlib import Path

from jurystream_training.sources.row import Row, part_by_hash

FOLDER = Path(__file__).parents[1] / "comments"
WRITTEN = {  # each source's files
    "written": ["abuse", "everyday", "general", "prejudice"],
    "written-rare": ["slurs", "threats"],
    "written-violence": ["violence"],
    "written-gaps": ["gaps"],
}
KINDS = {"threat": "threat", "slur": "insult", "derogation": "insult", "sexual": "insult"}
KINDS["subtle"] = "prejudice"
REPORTING = {"counter", "victim", "negated"}
RUN = 12  # close pairs stand on neighbouring lines, so lines are held out in runs


def written(name: str) -> Iterator[Row]:
    for file in sorted(file for subject in WRITTEN[name] for file in FOLDER.glob(f"*/{subject}.tsv")):
        lang = file.parent.name
        for number, line in enumerate(file.read_text("utf-8").rstrip("\n").split("\n")[1:]):
            label, kind, text = line.split("\t")
            part = part_by_hash(f"{lang} {file.name} {number // RUN}", 0.1, 0)
            kinds = {KINDS[each]: 1.0 for each in kind.split("+") if each in KINDS}
            yield Row(text, lang, part, float(label), kinds, reported=kind in REPORTING)
