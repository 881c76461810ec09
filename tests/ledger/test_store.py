import resource
import signal
from decimal import Decimal

import duckdb
import pytest

from acquire.sources.testing import read_books

FAKE = 'budget = 500\nrequire = [{ count = 4000 }]\n[sources.v]\ntype = "acquire.sources.testing:FakeVendor"\nprice = 0.1\n'


def test_a_full_disk_is_a_clear_error_and_the_ledger_resumes(project):
    project.write(FAKE + "idempotent = true\nmax_order = 20")
    project.json("run", code=4)

    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (120_000, 120_000))

    process = project.start("run", "--yes", preexec_fn=fill_the_disk)
    errors = process.communicate()[1]
    assert process.returncode == 1
    assert "If the disk is full, make room" in errors
    assert "Traceback" not in errors
    assert 0 < project.json("status")["queries"] < 4000
    status = project.run()
    assert (
        Decimal(status["spent"])
        == Decimal("0.1") * sum(charge["records"] for charge in read_books(project.folder / "books.sqlite"))
        == 400
    )


def test_a_newer_or_foreign_database_is_left_alone(project):
    project.write(FAKE).json("run", code=4)
    for change, said in (("UPDATE meta SET format = 99", "Upgrade acquire"), ("DROP TABLE meta", "not a ledger")):
        with duckdb.connect(project.folder / "campaign.duckdb") as database:
            database.execute(change)
        assert said in project.refusal()


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM charges",
        "SELECT 1; DROP TABLE charges",
        "COPY charges TO 'x.csv'",
        "FROM read_text('campaign.toml')",
        "SELEC",
    ],
)
def test_sql_can_only_read_the_ledger(project, query):
    project.write(FAKE.replace("4000", "5")).run()
    project.invoke("sql", "--query", query, code=2)
    assert project.json("sql", "--query", "SELECT sum(amount) AS spent FROM charges") == [{"spent": "0.50"}]
