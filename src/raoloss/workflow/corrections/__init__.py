"""How `raoloss apply` writes answers into each layout of file."""
