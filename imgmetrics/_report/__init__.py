"""What all pages, figures and tables share."""
