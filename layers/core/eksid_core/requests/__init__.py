"""Takes requests from callers that have no right to the table, for the `requests` function."""
