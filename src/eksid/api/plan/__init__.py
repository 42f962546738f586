"""Checks tags before they are merged.

`asked` and `terraform` read what a team means to do. `denials` judges it against guardrails alone,
and `supposing` hands it to the planner as if it had been done.
"""
