"""What cutting a graph asked of a cluster."""

from dataclasses import dataclass, field


@dataclass
class Traffic:
    """Bytes count each message once for every worker that it goes to or comes from."""

    phase: str  # reading, shuffling, clustering, refining or other
    nodes: int  # of the level worked on; 0 while reading
    rounds: int = 0
    bytes: int = 0


@dataclass
class Usage:
    entries: list[int] = field(default_factory=list)  # the input's edge ends that each worker keeps
    traffic: list[Traffic] = field(default_factory=list)
    rebuilds: int = 0  # after the loss of a worker

    def stats(self, phase: str, nodes: int) -> Traffic:
        for traffic in self.traffic:
            if (traffic.phase, traffic.nodes) == (phase, nodes):
                return traffic
        self.traffic.append(Traffic(phase, nodes))
        return self.traffic[-1]
