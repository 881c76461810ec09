import pyarrow as pa
import pytest

from acquire.records.consent import has_withdrawn

PROLIFIC = "Submission id,Participant id,Status,Age,Sex\n" + "".join(
    f"s{n},p{n},{['APPROVED,30,Male', 'RETURNED,CONSENT_REVOKED,CONSENT_REVOKED', 'TIMED-OUT,41,Male'][n % 3]}\n"
    for n in range(30)
)


def test_people_who_withdrew_are_neither_counted_nor_exported(project):
    project.write(
        'budget = 99\ndata = { id = "Participant id", owned = "own.csv" }\nrequire = [{ count = 9 }]\n'
        'sources.p = { path = "p.csv", price = 1 }',
        p_csv=PROLIFIC,
        own_csv="Participant id,Sex\nq1,Female\nq2,CONSENT_REVOKED\n",
    )
    assert "withdrew" in project.invoke("check").output
    assert project.run()["state"] == "met"
    records = project.records(owned=True)
    assert sorted(records["Sex"]) == ["Female"] + ["Male"] * 8
    assert set(records["Status"].dropna()) == {"APPROVED"}
    assert project.rows("SELECT DISTINCT reason FROM rejections") == [("withdrawn",)]


@pytest.mark.parametrize(
    ("columns", "label", "expected"),
    [
        ({"consent": ["given", "Withdrawn ", None]}, None, [False, True, False]),
        ({"consent_withdrawn": [False, True, None]}, None, [False, True, False]),
        ({"Has withdrawn consent?": ["no", "Yes"]}, None, [False, True]),
        ({"Consent withdrawn by participant": ["no", "Yes"]}, None, [False, True]),
        ({"I understand that my consent can be withdrawn at any time": ["Yes", "Yes"]}, None, [False, False]),
        ({"consent_not_revoked": [True, True]}, None, [False, False]),
        ({"consent": ["given", "revoked"]}, "consent", [False, False]),
        ({"order": [1, 2], "status": ["SHIPPED", "RETURNED"]}, None, [False, False]),
    ],
)
def test_only_a_plain_statement_is_a_withdrawal(columns, label, expected):
    assert has_withdrawn(pa.table(columns), label).tolist() == expected
