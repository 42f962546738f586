"""The stored shape of each item and message. A kind declares those of its own spec and asks.

Releases share a table and a queue, so a stored name never changes and a new field has a default.
"""
