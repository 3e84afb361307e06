"""Fit, calibrate and export bundles."""
