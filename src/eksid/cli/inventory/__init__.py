"""Prints what `eksid who` found: as text, as CSV or as a page."""
