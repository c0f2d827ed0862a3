"""Finding and removing everything that holds, or learned from, one person."""
