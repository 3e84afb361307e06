"""Systems: short async functions from a batch of posts to rulings. They know nothing of Kafka or gRPC."""

from jurystream.model.bundle import Bundle, Scheme
from jurystream.systems import ficode, jury, uned
from jurystream.systems.ruling import System

DEFAULT = "jury"
SYSTEMS: dict[str, System] = {
    "jury": jury.jury,
    "ficode": ficode.ficode,
    "uned-1": uned.uned_1,
    "uned-2": uned.uned_2,
    "uned-3": uned.uned_3,
}
NEEDS = {"jury": [], "ficode": ficode.STAGES, **uned.STAGES}
# Under every system, these give the score and the expected shares.
VOTE_STAGES: dict[Scheme, list[str]] = {
    "germs": ["votes"],
    "exist": [kind + name for kind in ("", "meme_") for name in ("votes", "intention", "categories")],
    "binary": ["votes"],
}


def systems_of(bundle: Bundle) -> list[str]:
    """The systems for which a bundle has all the stages."""
    base = VOTE_STAGES[bundle.manifest.scheme]
    return [name for name, needs in NEEDS.items() if bundle.stages.keys() >= {*base, *needs}]
