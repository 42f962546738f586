"""Decisions. Nothing here does I/O, reads the clock or names a kind of resource.

`stages` has the values that a pass hands from stage to stage, and its two pure stages. `requests`
turns mappings into grants, `holds` and `dependents` keep those whose loss needs approval, and
`desired` merges them into resources. `changes` compares those with AWS, and `outcome` says what to
record. `rules` is what a kind must say about itself.
"""
