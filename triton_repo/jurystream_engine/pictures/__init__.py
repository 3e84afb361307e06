"""Text recognition: from a picture's bytes to its words in reading order."""
