"""Works out what the stack would do, without changing anything.

`dry_run` previews one cluster, `preview` the fleet, and `plans` compares two previews.
`planned` and `terraform` read what a team means to do. `denials` judges that by guardrails alone,
and `tags` hands it to the planner as if it had been done.
"""
