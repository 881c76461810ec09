from acquire.strategies.samplers.base import Sampler


class Random(Sampler):
    """Query any source that might help, each as likely as the next."""

    def choose(self) -> int:
        sources = self.available.nonzero()[0]
        return int(sources[self.rng.integers(len(sources))])
