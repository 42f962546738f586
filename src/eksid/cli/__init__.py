"""The `eksid` command: arguments in, text out. It is not part of the Lambda layer.

`main` lists the commands. Each module in `commands/` parses its options, calls `eksid.api`, and
prints the result.
"""
