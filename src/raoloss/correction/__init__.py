"""A loss that corrects its labels while the user's own network trains."""
