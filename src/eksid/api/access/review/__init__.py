"""The access review: findings drawn from the inventory behind `who`."""
