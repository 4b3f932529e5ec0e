"""A seeded campaign of whole dose checks, whose right verdicts come from plain NumPy and SciPy.

    python -m tests.dose.campaign RUNS [FIRST_SEED]

runs that many faulty checks and that many sound ones, and prints the tables of docs/validation.md.
"""
