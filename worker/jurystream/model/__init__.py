"""Bundles, what an encoder returns, and the text preparation: all that the engine may import."""
