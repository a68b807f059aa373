"""How large a graph the daemon can take on, and still rank it and start again."""

from dataclasses import dataclass

from rankd.graph.input import MAX_PARTICLES
from rankd.service.errors import LimitError

# Bytes at the peak of a window, with some to spare.
SHARD_LINK, SHARD_PARTICLE = 72, 96
BASIS_PARTICLE = 280  # more, if PageRank may turn to FGMRES
LEADER_LINK = 24  # the graph, gathered for an export or a compaction
LEADER_NAME = 80  # a name's offset and slots, while the table doubles
KEPT_PARTICLE = 12  # in each window that stays readable


@dataclass(frozen=True)
class Capacity:
    shards: int  # bytes, over all shards
    leader: int  # bytes of the leader's host
    shared: bool  # the shards compute in host memory, so the leader's data takes from theirs
    windows: int
    vectors: int = 0  # bytes set aside for them on the shards

    def check(self, links: int, particles: int, neurons: int, text_bytes: int, basis: bool) -> None:
        if max(particles, neurons) > MAX_PARTICLES:
            raise LimitError(f"the batch would pass the limit of {MAX_PARTICLES:,} names")
        names = particles + neurons
        leader = LEADER_LINK * links + LEADER_NAME * names + 2 * text_bytes
        leader += KEPT_PARTICLE * (self.windows + 1) * particles
        shards = SHARD_LINK * links + SHARD_PARTICLE * names + self.shared * leader
        shards += basis * BASIS_PARTICLE * particles + self.vectors
        for needed, there in (shards, self.shards), (leader, self.leader):
            if needed > there:
                raise LimitError(
                    f"with this batch, {particles:,} particles and up to {links:,} links would "
                    f"need about {needed / 2**30:.3g} GiB, and there are {there / 2**30:.3g}: "
                    "remove links and close a window, add shards or memory, or set --memory"
                )
