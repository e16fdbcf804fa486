"""`raoloss review`: a local server over a `Run`, and the page that it serves."""
