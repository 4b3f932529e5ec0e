"""An evaluation as tables, files, figures and a page."""
