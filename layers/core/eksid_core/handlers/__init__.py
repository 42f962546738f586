"""The Lambda functions, which turn events into calls to the controller."""
