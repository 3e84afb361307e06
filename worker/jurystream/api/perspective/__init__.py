"""The protocol of the Perspective API, with its attributes, SEXISM, and one for each kind of sexism."""
