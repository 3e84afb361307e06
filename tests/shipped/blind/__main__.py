"""Stream the blind suite through `open`, and print what each kind of comment got.

The comments are model-written and model-labelled. They are for reporting: no test reads them, and no
choice of weights or thresholds may rest on them.
"""

from collections import Counter
from pathlib import Path

from jurystream.evaluation.routes import pipeline
from jurystream.messages import Post
from jurystream.schemes.item import Item
from jurystream.servers.stack import Stack
from jurystream.settings import Settings

rows = [
    (file.stem, *line.split("\t"))
    for file in sorted(Path(__file__).parent.glob("*.tsv"))
    for line in file.read_text("utf-8").splitlines()[1:]
]
items = [Item(Post(id=str(number), text=text), "forum", "binary") for number, (*_, text) in enumerate(rows)]
with Stack(Settings.load(bundle=["open"])) as stack:
    stack.need_models()
    stack.need_kafka(lasting=False)
    with pipeline(stack, stack.settings) as flow:
        verdicts = flow.run(items).verdicts
counts = {(lang, kind): Counter() for lang, kind, _ in rows}
for (lang, kind, _), verdict in zip(rows, verdicts, strict=True):
    counts[lang, kind].update([verdict.action, verdict.status])
for (lang, kind), got in counts.items():
    flagged, total = got["review"] + got["hold"], got["allow"] + got["review"] + got["hold"]
    print(f"{lang} {kind:<10} {flagged:>3} of {total} flagged, {got['hold']} held, {got['scored']} scored")
