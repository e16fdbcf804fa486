"""Adapters for other training libraries, one module each. skorch and Lightning take the losses as they are."""
