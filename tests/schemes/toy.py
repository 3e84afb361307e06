"""A whole label scheme, in one module: annotators call a post fine, rude or vile."""

from jurystream.messages import Post
from jurystream.schemes.item import Item, shares_of
from jurystream.schemes.scheme import VOTES, Answer, Scheme

TONES = ["fine", "rude", "vile"]


class Tone(Scheme):
    name = "tone"

    def __init__(self):
        self.tasks = {VOTES: shares_of("tone", TONES)}

    def expected(self, source, shares, details):
        return [{"tone": dict(zip(TONES, row, strict=True))} for row in shares.tolist()]

    def decode(self, source, panels, details, parameters):
        tones = [TONES[panel.mean(0).argmax()] for panel in panels]
        return [
            Answer({"tone": tone}, {"tone": {each: float(each == tone) for each in TONES}}) for tone in tones
        ]

    def read_row(self, row):
        if "tone" not in row:
            return None
        shares = {tone: float(tone == row["tone"]) for tone in TONES}
        return Item(Post.of(row), "forum", self.name, soft={"tone": shares}, share=1 - shares["fine"])

    def scores(self, items, answers):
        right = [
            item.soft["tone"][answer.labels["tone"]] for item, answer in zip(items, answers, strict=True)
        ]
        return {"accuracy": sum(right) / len(right)}
