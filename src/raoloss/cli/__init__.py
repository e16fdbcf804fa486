"""The `raoloss` command. Commands import the library inside their bodies, so that `--help` stays instant."""
