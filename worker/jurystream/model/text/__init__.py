"""The one text preparation that training and serving share. The manifest has its TEXT_VERSION."""

from jurystream.model.text.passages import Passage, Prepared, model_input, prepare

__all__ = ["Passage", "Prepared", "model_input", "prepare"]
