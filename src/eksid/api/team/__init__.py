"""What a team can do with no right to the table: it asks the stack's functions instead."""
