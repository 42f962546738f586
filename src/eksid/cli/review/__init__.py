"""Prints what `eksid review` found: as text, as CSV or as a page."""
