"""A review for the terminal, as CSV and as a page."""
