"""The `eksid` command: arguments in, text out. It is not part of the Lambda layer.

`menu` lists the commands. Each module in `commands/` parses its options, calls `eksid.api`, and
prints the result with its namesake in `reports/`.

`--help` and every Tab of completion import all of `commands/`. So a command imports the API and its
report inside its function, and no module that `main` imports may load boto3 or pydantic.
"""
