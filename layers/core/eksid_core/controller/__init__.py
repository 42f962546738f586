"""Does the work of the Lambda functions: it stores inputs, sweeps, and runs passes.

`ingest` brings inputs into the table, and `sweep` finds what events missed. `jobs` holds a
cluster's lease and runs `passes` over it, which alone write to EKS and IAM. `reading`, `observing`,
`applying` and `recording` are the stages that do I/O.
"""
