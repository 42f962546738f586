"""The inventory of access: `who` filters it, `diff` subtracts it, and `review` checks it.

`model` defines an `Access`, `live` and `irsa` find it, and `verdicts` and `origins` complete it.
"""
