"""The review sheet, as it is written and as it comes back."""
