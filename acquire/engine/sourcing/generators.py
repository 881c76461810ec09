"""Shows generators the real training records, and nothing else."""

from acquire.core.errors import AcquireError
from acquire.engine.scoring.trainset import TrainingSet
from acquire.engine.state import State
from acquire.sources.base import Source


def teach_generators(state: State) -> None:
    lines = {vendor.name: vendor.line for vendor in state.vendors if vendor.line}
    learners = {name: line for name, line in lines.items() if type(line.source).learn is not Source.learn}
    if not learners or not len((data := TrainingSet(state)).real_rows):
        return
    real = data.real()
    real = real.drop(columns=[name for name in real if name.startswith("_") or name in state.spec.data.id])
    for name, line in learners.items():
        try:
            line.call(line.source.learn, real.copy())
        except Exception as error:
            raise AcquireError(f"[sources.{name}] could not learn: {type(error).__name__}: {error}") from None
