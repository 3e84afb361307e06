from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from jurystream.datasets.decisions import on_text_alone
from jurystream.datasets.layout import Layout
from jurystream.datasets.read import Reading, load_items, stream_items
from jurystream.schemes.item import Item
from jurystream.settings import Settings
from jurystream_training.recipe import load_recipe
from jurystream_training.train import train


def run(args: Namespace, settings: Settings) -> None:
    recipe = load_recipe(args.recipe).asking(args.question)
    folders = [path for path in args.data if recipe.reads_sources and path.is_dir()]
    items = load_items([path for path in args.data if path not in folders], args.reading, args.targets)
    ordinary: Iterable[Item] = []
    if args.unlabelled:
        layout = args.reading.layout
        if args.unlabelled.suffix.lower() == ".txt":  # it has no columns, whatever those of --data are called
            layout = Layout(encoding=layout.encoding)
        ordinary = stream_items(args.unlabelled, Reading(layout, lang=args.reading.lang))
    work = args.work or Path("runs") / recipe.name
    bundle = train(recipe, on_text_alone(items), ordinary, args.out or work / "bundle", work, folders)
    print(f"bundle: {bundle.path}")
    for name, value in bundle.manifest.provenance.validation.items():
        print(f"validation {name}: {value:.3f}")
