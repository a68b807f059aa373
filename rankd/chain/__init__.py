"""All that knows go-cyber's node: the follower, the audit, and the hand-over."""
