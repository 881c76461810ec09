"""Shows generators the real training records, and nothing else."""

from acquire.core.errors import AcquireError
from acquire.engine.scoring.trainset import TrainingSet
from acquire.engine.state import State


def teach_generators(state: State) -> None:
    learners = {vendor.name: vendor.line for vendor in state.vendors if vendor.line and vendor.learns}
    if not learners or not len((data := TrainingSet(state)).real_rows):
        return
    real = data.real()
    real = real.drop(columns=[name for name in real if name.startswith("_") or name in state.spec.data.id])
    for name, line in learners.items():
        try:
            line.call(line.source.learn, real.copy())
        except Exception as error:
            raise AcquireError(f"[sources.{name}] could not learn: {type(error).__name__}: {error}") from None
