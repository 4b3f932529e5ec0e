"""Doses and structures in space: grids, placement, resampling, contours and masks."""
