"""Reports what has become of each grant, and whether a deployment may go ahead.

The commands and the `ready` function share it, so it is in the Lambda layer.
"""
