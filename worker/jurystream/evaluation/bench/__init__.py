"""Speed, measured beside the baselines."""
