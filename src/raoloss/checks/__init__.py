"""Checks of rows and columns: which rows are alike, which columns are keys, and which give the label away."""
