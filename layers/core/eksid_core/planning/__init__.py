"""Decides what each cluster should have. Nothing here does I/O, reads the clock or names a kind.

`stages` has the values that a pass hands from stage to stage, and its two pure stages. `mappings`
turns mappings into grants, `desired` merges those into resources, and `holds` keeps back what needs
approval. `changes` compares the resources with AWS, and `outcome` says what to record. `rules` is
what a kind must say about itself.
"""
