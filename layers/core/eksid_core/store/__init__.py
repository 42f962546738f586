"""Reads and writes the table and the queue."""
