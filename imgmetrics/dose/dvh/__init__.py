"""Dose-volume histograms, and the goals and prescriptions that are written in their terms."""
