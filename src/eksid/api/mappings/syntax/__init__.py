"""Defines what a mappings file may say, and turns it into the model that the stack stores."""
