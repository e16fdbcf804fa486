"""What `raoloss fit`, `predict`, `apply` and `demo` do, from files to files."""
