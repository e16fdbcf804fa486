"""Each format of file, as a `TableFile`."""
