"""Several tags a row: one model for all of them, and an audit that says which tag is in doubt."""
