import re
import subprocess
import sys
import threading
import uuid
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import pytest

from acquire import Group, Order
from acquire.sources.testing import FakeVendor, SourceConformance, read_books

FAULTS = dict.fromkeys(["rate_limits", "timeouts", "errors", "malformed", "outages", "still_working"], 0.1)
QUIRKS = {"repeats": 0.2, "short_pages": 0.2, "surplus": 0.2}


class Suite(SourceConformance):
    stock, groups = 20, (Group("a", {"group": "a"}), Group("b", {"group": "b"}))

    def __init_subclass__(cls, kind=FakeVendor, **settings):
        cls.kind, cls.settings = kind, {"stock": 20, "targeted": True, "tells_shares": True} | settings

    @pytest.fixture(autouse=True)
    def vendor(self, tmp_path):
        self.books = tmp_path / "books.sqlite"

    def make_source(self):
        return self.kind(str(self.books), **self.settings)

    def charges(self):
        return len(read_books(self.books))


class TestFakeVendor(Suite):
    pass


class TestSlowFakeVendor(Suite, slow=True, idempotent=True, takes_lines=True):
    pass


class Crowd(FakeVendor):
    concurrency = 4


class TestFakeLabeller(Suite, kind=Crowd, accuracy=0.7):
    stock, groups, workers, to_label = None, (), 5, ({"x": 1}, {"x": -1}, {"x": 2})


class Retries(FakeVendor):
    def fetch(self, order):
        super().fetch(order)
        return super().fetch(order)


class ForgetsKeys(FakeVendor):
    def _sent(self, books, key):
        return None


class IgnoresGroups(FakeVendor):
    def fetch(self, order):
        return super().fetch(replace(order, group=None, count=15))


class IgnoresLines(FakeVendor):
    def fetch(self, order):
        return super().fetch(replace(order, group=order.lines[0][0], lines=None))


class KeepsTheOrder(Crowd):
    """It holds the order in the instance, where the next thread overwrites it."""

    together = threading.Barrier(4)

    def fetch(self, order):
        self.order = order
        self.together.wait(10)
        return super().fetch(self.order)


class BuysToOpen(FakeVendor):
    def open(self):
        self.fetch(Order("sample", 1))


class Careless(FakeVendor):
    """It claims each optional ability, and gets each wrong."""

    def listing(self):
        return uuid.uuid4().hex

    def likely_cost(self, order):
        return 1

    def fetch(self, order):
        return (
            super().fetch(order) if self.slow else [{"id": n, "_record": 100, "label": "a"} for n in range(order.count)]
        )

    def skip(self, *_):
        pass

    cancel = erase = skip


@pytest.mark.parametrize(
    ("kind", "settings", "test", "message"),
    [
        (Retries, {}, "an_order_is_charged_once", "one billable call"),
        (ForgetsKeys, {"idempotent": True}, "a_key_sent_again_gives_the_same_and_is_not_charged", "other records"),
        (IgnoresGroups, {}, "a_targeted_order_brings_its_group", "an order for a brought"),
        (IgnoresLines, {"takes_lines": True}, "each_line_brings_its_group", "a line for 2 of b"),
        (BuysToOpen, {}, "asking_about_the_source_is_free", "nothing was ordered"),
        (FakeVendor, {"surplus": 1}, "an_order_brings_no_more_than_was_ordered", "records came for 3"),
        (FakeVendor, {"repeats": 1}, "a_new_instance_goes_on_from_the_cursor", "came twice"),
        (FakeVendor, {"stock": None}, "the_source_ends", "from a stock of 20"),
        (Careless, {}, "asking_about_the_source_is_free", "likely_cost"),
        (Careless, {}, "the_listing_is_steady_and_holds_no_secret", "different listings"),
        (Careless, {}, "skipped_records_are_not_sold", "a skipped record was sold"),
        (Careless, {}, "a_bad_record_does_not_sink_the_others", "must come back with"),
        (Careless, {"slow": True}, "a_cancelled_order_ends", "still open"),
        (Careless, {"slow": True}, "erased_records_do_not_come_again", "changed rows"),
    ],
)
def test_the_suite_catches_a_faulty_connector(tmp_path, kind, settings, test, message):
    suite = type(
        "Faulty", (Suite,), {"books": tmp_path / "books.sqlite", "id": ["id"], "bad_record": {}}, kind=kind, **settings
    )()
    with pytest.raises(AssertionError, match=message):
        getattr(suite, f"test_{test}")()


@pytest.mark.parametrize(
    ("kind", "settings", "test", "message"),
    [
        (FakeVendor, {"workers": 2}, "each_answer_about_a_record_is_another_worker_s", "2 answers came for 3"),
        (KeepsTheOrder, {}, "orders_that_are_open_together_are_kept_apart", "mixed up"),
    ],
)
def test_the_suite_catches_a_faulty_labeller(tmp_path, kind, settings, test, message):
    suite = type("Faulty", (TestFakeLabeller,), {"books": tmp_path / "books.sqlite"}, kind=kind, **settings)()
    with pytest.raises(AssertionError, match=message):
        getattr(suite, f"test_{test}")()


def test_faults_follow_the_seed_and_the_books_hold_what_the_buyer_never_saw(tmp_path):
    def buy(name):
        outcomes = []
        for number in range(100):
            try:
                vendor = FakeVendor(str(tmp_path / name), **FAULTS, **QUIRKS)
                outcomes.append(len(vendor.fetch(Order(str(number), 4)).records))
            except Exception as error:
                outcomes.append(type(error).__name__)
        return outcomes

    outcomes = buy("one")
    assert outcomes == buy("two")
    assert {"NotCharged", "TimeoutError", "RuntimeError", "Malformed", "Unanswered", "StillWorking", 1, 4} <= set(
        outcomes
    )
    books = read_books(tmp_path / "one")
    charged = Counter(outcomes[int(charge["key"])] for charge in books)
    assert charged["NotCharged"] == 0 < charged["TimeoutError"] < outcomes.count("TimeoutError")
    assert (charged["Unanswered"], charged["StillWorking"]) == (0, outcomes.count("StillWorking"))
    assert charged["RuntimeError"] == outcomes.count("RuntimeError")
    assert max(charge["records"] for charge in books) == 4
    assert max(Counter(sold for charge in books for sold in charge["ids"]).values()) > 1


def test_an_idempotent_vendor_charges_a_key_once_whatever_fails(tmp_path):
    for key in "abc" * 20:
        with suppress(Exception):
            FakeVendor(str(tmp_path / "books"), idempotent=True, **FAULTS).fetch(Order(key, 2))
    assert sorted(charge["key"] for charge in read_books(tmp_path / "books")) == ["a", "b", "c"]


def test_the_tutorial(cli, serve, tmp_path, monkeypatch, pytestconfig):
    def acme(request):
        assert request.headers["Authorization"] == "Bearer dummy-key"
        start = int(request.query["offset"])
        return {"items": [{"id": n, "sex": "FMM"[n % 3]} for n in range(start, start + int(request.query["limit"]))]}

    page = (pytestconfig.rootpath / "docs/writing-a-connector.md").read_text()
    code = {name: text for text, name in re.findall(r"```\w+\n(# ([\w.]+)\n.*?)```", page, re.DOTALL)}
    url = serve(acme).url
    for name, text in code.items():
        (tmp_path / name).write_text(re.sub(r"https://\w+\.acme\.example", url, text))
    monkeypatch.setenv("ACME_KEY", "dummy-key")
    checked = subprocess.run([sys.executable, "-m", "pytest", "-q", "test_acme.py"], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
    assert cli("run", "--yes")["state"] == "met"
