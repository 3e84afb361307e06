"""The one text preparation that training and serving share."""

from jurystream.model.text.passages import Passage, Prepared, model_input, prepare

# Bundles record this. A change that alters what an encoder reads needs a new number and new weights.
TEXT_VERSION = 3

__all__ = ["TEXT_VERSION", "Passage", "Prepared", "model_input", "prepare"]
