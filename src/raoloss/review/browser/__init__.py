"""The review page and its server, for any `Session`."""
