"""Runs a SAM template on the fake AWS: what CloudFormation, Lambda and EventBridge would do."""
