"""The protocol of the Perspective API, with the attribute SEXISM and one for each kind."""
