"""How shards talk to each other."""
