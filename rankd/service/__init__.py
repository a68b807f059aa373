"""The daemon: a durable log of writes, windows over it, and gRPC and HTTP at the edge."""
