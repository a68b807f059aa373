"""Generated from proto/rankd/chain/v1 by scripts/make-stubs."""
