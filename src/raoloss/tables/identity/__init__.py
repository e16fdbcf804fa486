"""Which record an answer is about, however the file has changed since."""
