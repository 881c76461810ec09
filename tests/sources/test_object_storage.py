import pytest

from acquire import InputError
from acquire.core import tables

ROWS = "id,sex\n" + "".join(f"{n:03},{'FM'[n % 2]}\n" for n in range(20))


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    """A local S3 server that holds the same rows in two files, with nothing left to the real AWS's defaults."""
    moto, boto3 = pytest.importorskip("moto.server"), pytest.importorskip("boto3")
    settings = {"ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy-secret", "DEFAULT_REGION": "us-east-1"}
    settings |= {"EC2_METADATA_DISABLED": "true", "CONFIG_FILE": "none", "SHARED_CREDENTIALS_FILE": "none"}
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    server = moto.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.setenv(name, endpoint)
    client = boto3.client("s3", endpoint_url=endpoint)
    client.create_bucket(Bucket="shop")
    (tmp_path / "a b.csv").write_text(ROWS)
    tables.write_table(tables.read_batches(tmp_path / "a b.csv"), tmp_path / "c.parquet")
    for file, key in {"a b.csv": "people/a b.csv", "c.parquet": "people/old/c.parquet"}.items():
        client.upload_file(tmp_path / file, "shop", key)
    yield "s3://shop/people"
    server.stop()


def test_files_folders_and_globs(bucket, tmp_path):
    local = tables.read_table(tmp_path / "a b.csv")
    assert tables.read_table(f"{bucket}/a b.csv") == tables.read_table(f"{bucket}/**/*.parquet") == local
    assert tables.list_files(f"{bucket}/*") == [f"{bucket}/a b.csv"]
    assert len(tables.read_table(bucket)) == len(tables.read_table(f"{bucket}/")) == 40
    assert tables.fingerprint(f"{bucket}/a b.csv") == tables.fingerprint(tmp_path / "a b.csv")
    with pytest.raises(InputError, match="no table file matches"):
        tables.read_table(f"{bucket}/absent.csv")


def test_a_campaign_buys_from_a_bucket(bucket, cli):
    campaign = f"""
        budget = 5
        [[require]]
        count = 4
        each = {{ sex = ["F", "M"] }}
        [sources.shop]
        path = "{bucket}/old/*.parquet"
        price = 0.1
    """
    assert cli("run", "--yes", campaign=campaign)["state"] == "met"
