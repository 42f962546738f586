"""Finds who could get in at a past time, from the table alone, for `who --at`."""
