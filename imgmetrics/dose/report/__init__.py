"""A comparison of doses as tables, figures and a page."""
