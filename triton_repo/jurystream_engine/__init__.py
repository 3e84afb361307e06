"""The model code that Triton loads, and that training fits."""
