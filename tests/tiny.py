"""Real but tiny encoders, and made-up corpora in the shared tasks' formats to fit them on."""

import json
import random
import string

from jurystream.datasets.read import Reading, load_items
from jurystream.messages import Post
from jurystream.model.manifest import Actions, Base, Thresholds, Unsure
from jurystream.schemes.binary import add_votes
from jurystream.schemes.exist.labels import CATEGORIES
from jurystream.schemes.germs.labels import SEVERITIES
from jurystream.schemes.item import Item, Vote

# A marker word says how many of a panel object. It stands in for sexism, so that a tiny model can learn it.
MARKERS = ["sunny", "murky", "stormy", "thunder"]
FILLER = ["the", "bus", "tree", "river", "table", "green", "walks", "today", "paper", "window"]
QUESTIONS = ["toxicity", "severe_toxicity", "insult", "threat", "identity_attack", "profanity", "subject"]
OBJECTING = {"germs": [0, 1, 4, 5], "exist": [0, 2, 4, 6]}


def make_base(folder):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = string.ascii_letters + string.digits + string.punctuation
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *MARKERS, *FILLER, *letters]
    vocabulary = {word: index for index, word in enumerate([*words, *(f"##{char}" for char in letters)])}
    BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    model = BertModel(BertConfig(vocab_size=len(vocabulary), **sizes))
    # Each marker has directions of its own, and all other tokens are nearly alike. So the task has a wide
    # margin, and no test depends on a seed or on the precision.
    tokens = model.embeddings.word_embeddings.weight.data
    tokens[:, :2] += torch.tensor([1.0, -1.0])
    for level, marker in enumerate(MARKERS):
        tokens[vocabulary[marker], 4 + 6 * level : 10 + 6 * level] += torch.tensor([5.0, -5.0] * 3)
    model.save_pretrained(folder)
    return Base(model=str(folder))


def sentence(rng, level):
    words = [*rng.choices(FILLER, k=rng.randint(2, 5)), MARKERS[level]]
    rng.shuffle(words)
    return " ".join(words) + "."


def germs_rows(count, seed=0):
    rng = random.Random(seed)
    for index in range(count):
        level = index % 4
        votes = [SEVERITIES[level if seat < OBJECTING["germs"][level] else 0] for seat in range(5)]
        annotations = [{"user": f"A00{seat}", "label": label} for seat, label in enumerate(votes)]
        yield {"id": f"g{seed}x{index}", "text": sentence(rng, level), "annotations": annotations}


def exist_rows(count, memes, seed=0):
    rng = random.Random(seed)
    for index in range(count):
        level, first = index % 4, 4 if memes else 1
        yes = [seat < OBJECTING["exist"][level] for seat in range(6)]
        intention = "DIRECT" if level == 3 else "JUDGEMENTAL"
        row = {
            "id_EXIST": str(100_000 * first + 10_000 * seed + index),
            "lang": ["en", "es"][index // 4 % 2],
            "text" if memes else "tweet": sentence(rng, level),
            "number_annotators": 6,
            f"labels_task{first}": ["YES" if vote else "NO" for vote in yes],
            f"labels_task{first + 1}": [intention if vote else "-" for vote in yes],
            f"labels_task{first + 2}": [[CATEGORIES[level] if vote else "-"] for vote in yes],
        }
        people = {"gender_annotators": list("FFFMMM"), "age_annotators": ["18-22", "23-45", "46+"] * 2}
        yield row if memes else row | people


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_exist(path, rows):
    path.write_text(json.dumps({row["id_EXIST"]: row for row in rows}, indent=1))
    return path


def shrunk(name, base, whole=False, **changes):
    """A shipped recipe on the tiny base. Unless `whole`, a research one has a single encoder and no folds."""
    from jurystream_training.recipe import load_recipe

    recipe = load_recipe(name)
    if name == "open":  # its first round, so that tuning the last one changes no tiny model
        first = {key: recipe.first_round(key).encoders[key] for key in recipe.encoders}
        recipe = recipe.model_copy(update={"encoders": first})
    small = {"base": base, "frozen_layers": 0, "window": 48, "learning_rate": 1e-2, "batch_size": 8}
    small |= {"epochs": 3, "typos": 0, "names": 0, "dropout": 0, "start": None, "before": None, "rank": 16}
    small |= {"filler": 0.07 if recipe.scheme == "binary" else 0.25, "seed": 0} | changes
    encoders = {key: fit.model_copy(update=small) for key, fit in recipe.encoders.items()}
    fields = {"name": f"tiny-{name}", "validation_share": 0.15, "sources": {}, "unlabelled": {}}
    if recipe.folds and not whole:
        encoders, fields["folds"] = {"main": encoders["reader"]}, None
    if recipe.scheme == "binary":  # so that no test depends on the shipped thresholds
        fields["actions"] = Actions(questions={"sexism": Thresholds(), "threat": Thresholds(review=0.5)})
        fields["unsure"] = {"base": Unsure(above=0.1, weight=0.8)} if name == "open" else {}
    return recipe.model_copy(update=fields | {"encoders": encoders, "goals": type(recipe.goals)()})


def deciding_items(count, seed=0):
    """Yes-or-no votes with kinds: "stormy" is an insult, and "thunder" a threat."""
    rng = random.Random(seed)
    for index in range(count):
        level = index % 4
        post = Post(id=str(index), text=sentence(rng, level), lang=["de", "en", "es"][index % 3])
        item = Item(post, "forum", "binary")
        add_votes(item, [Vote("YES" if level > 1 else "NO")])
        item.soft["kinds"] = {"threat": float(level == 3), "insult": float(level == 2), "prejudice": 0.0}
        item.soft["stance"] = {"REPORTED": float(level < 2), "OWN": float(level > 1)}
        for question in QUESTIONS:
            yes = float(level == 3 if question == "threat" else level > 1)
            item.soft[question] = {"NO": 1 - yes, "YES": yes}
        yield item


def fit_bundle(name, base, folder, **changes):
    from jurystream_training.train import train

    recipe = shrunk(name, base, **changes)
    if recipe.scheme == "binary":
        return train(recipe, list(deciding_items(280)), [], folder / "bundle", folder / "work")
    if recipe.scheme == "germs":
        files = [write_lines(folder / "train.jsonl", germs_rows(280))]
    else:
        files = [write_exist(folder / f"{memes}.json", exist_rows(140, memes)) for memes in (False, True)]
    return train(recipe, load_items(files, Reading()), [], folder / "bundle", folder / "work")
