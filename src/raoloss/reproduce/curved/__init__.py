"""The curved label space paper's experiments."""
