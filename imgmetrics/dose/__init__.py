"""Dose maps in space: resampling, gamma, structures and dose-volume histograms."""
