"""What `raoloss fit`, `audit`, `predict`, `apply` and `demo` do, from files to files."""
