"""Whole campaigns from Python. The command line is a thin layer over this."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acquire.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from acquire.campaign.spec import Loaded
    from acquire.engine.watcher import Watcher


class Campaign:
    """A campaign file, or its keys as a dict in which tables, classes and estimators may stand for paths and names.

    Results are the dicts that `--json` prints, and tables are DataFrames.
    """

    def __init__(
        self, campaign: str | Path | Mapping[str, Any] = "campaign.toml", ledger: str | Path | None = None
    ) -> None:
        if isinstance(campaign, Mapping) == (ledger is None):
            raise InputError('Give a campaign file alone, or a dict together with ledger="name.duckdb".')
        self.campaign = campaign if isinstance(campaign, Mapping) else Path(campaign)
        self.ledger = Path(ledger).resolve() if ledger else Path(str(campaign)).resolve().with_suffix(".duckdb")

    def check(self) -> dict[str, Any]:
        """Validate the campaign and its sources."""
        from acquire.engine import preview

        return preview.check(self._load())

    def plan(self) -> dict[str, Any]:
        """What would be bought next, the likely cost and the chance."""
        from acquire.engine import preview

        return preview.plan(self._load())

    def run(
        self,
        yes: bool = False,
        *,
        approve: Callable[[Decimal, dict[str, Any]], bool] | None = None,
        wait: bool = False,
        pilot: bool = False,
        watcher: "Watcher | None" = None,
    ) -> dict[str, Any]:
        """Buy, or resume. `yes` approves up to the budget; `approve(most, quote)` is asked each time instead."""
        from acquire.engine.run import Options, run
        from acquire.engine.watcher import Watcher

        watcher = watcher or Watcher()
        if approve:
            watcher.approve = approve  # type: ignore[method-assign, assignment]
        return self._public(run(self._load(), Options(yes, wait, pilot), watcher))

    def status(self) -> dict[str, Any]:
        from acquire.ledger.status import read_status

        return self._public(read_status(self.ledger, self._before_any_run))

    def score(self, scores: Any = None) -> dict[str, int]:
        """Bring manual scores: a dict by training run, a table or a path. By default, the list that `run` wrote."""
        from acquire.core.dataset import Dataset
        from acquire.engine.scoring import manual
        from acquire.ledger.status import writing_in_view

        if isinstance(scores, Mapping):
            scores = [{"training": name, "score": score} for name, score in scores.items()]
        self._require_ledger()
        table = Dataset(manual.folder_of(self.ledger) / manual.LIST if scores is None else scores, Path(), {}).read()
        with writing_in_view(self.ledger) as ledger:
            return manual.save_scores(ledger, manual.read_scores(table))

    def records(self, *, owned: bool = False, exact: bool = False, provenance: bool = True) -> "pd.DataFrame":
        """What `export` would write."""
        import pandas as pd
        import pyarrow as pa

        from acquire.core import values
        from acquire.results.export import exporting

        self._require_ledger()
        with exporting(self._load(with_sources=False), owned, exact, provenance, with_numbers=True) as batches:
            table = values.concat(batches)
        # Whole numbers with gaps would turn into floats, and long ids lose digits.
        has_gaps = any(pa.types.is_integer(column.type) and column.null_count for column in table.columns)
        return table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get if has_gaps else None)

    def export(
        self, path: str | Path, *, owned: bool = False, exact: bool = False, provenance: bool = True, raw: bool = False
    ) -> dict[str, Any]:
        """Write the usable records. Unless `raw`, no CSV cell can run as a spreadsheet formula."""
        from acquire.results.export import export

        self._require_ledger()
        return export(self._load(with_sources=False), Path(path), owned, exact, provenance, raw)

    def sql(self, query: str) -> "pd.DataFrame":
        """Read the ledger. Money comes as decimals."""
        import pandas as pd

        names, rows = self.query(query)
        return pd.DataFrame(rows, columns=names)

    def query(self, query: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        """As `sql`, but as column names and rows."""
        from acquire.results.query import run_query

        if not self.ledger.exists():
            self._load(with_sources=False)
        return run_query(self.ledger, query)

    def report(self, path: str | Path) -> None:
        """Write one HTML page that needs nothing else."""
        from acquire.results.report import write_report

        self._require_ledger()
        write_report(self.ledger, Path(path))

    def reconcile(
        self, invoice: Any, *, source: str | None = None, complete: bool = False, dry_run: bool = False, **read: Any
    ) -> dict[str, Any]:
        """Compare an invoice, a path or a table, with the ledger, and settle the orders in doubt that it covers."""
        from acquire.core.dataset import Dataset
        from acquire.results.reconcile import reconcile

        self._require_ledger()
        return reconcile(
            self.ledger, Dataset(invoice, Path(), read | {"keep_total": True}).read(), source, complete, dry_run
        )

    def _load(self, with_sources: bool = True) -> "Loaded":
        from acquire.campaign.load import load_file, load_keys

        if isinstance(self.campaign, Mapping):
            return load_keys(self.campaign, self.ledger, with_sources)
        return load_file(self.campaign, with_sources)

    def _require_ledger(self) -> None:
        if not self.ledger.exists():
            self._load(with_sources=False)
            raise InputError(f"There is no ledger at {self.ledger} yet. Run the campaign first.")

    def _before_any_run(self) -> dict[str, Any]:
        from acquire.engine.opening import first_status

        return first_status(self._load(with_sources=False))

    def _public(self, status: dict[str, Any]) -> dict[str, Any]:
        text = status.pop("text", None)
        if text is not None and isinstance(self.campaign, Path) and self.campaign.is_file():
            status["edited"] = self.campaign.read_text(encoding="utf-8-sig", errors="replace") != text
        return {key: value for key, value in status.items() if key not in ("setting", "scale", "tracked", "manual")}
