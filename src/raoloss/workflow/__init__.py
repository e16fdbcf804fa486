"""What `raoloss fit`, `audit`, `evaluate`, `predict`, `apply` and `demo` do, from files to files."""
