"""`fit` and `apply` for a Parquet file that is too large to hold. The rest of a run works on an excerpt of it."""
