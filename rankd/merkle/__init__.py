"""The Merkle tree of a window's values."""
