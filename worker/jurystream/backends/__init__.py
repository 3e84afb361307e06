"""Where encoders run: on Triton, or in this process."""
