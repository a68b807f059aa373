"""PageRank and cyberrank with the same bits on every machine, and a Merkle root of the values."""
