"""What a cell holds: its text, and that text as a number, a date or an image."""
