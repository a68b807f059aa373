"""The messages of the daemon's API. scripts/make-stubs generates them."""
