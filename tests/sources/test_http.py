import threading
import time
from email.utils import formatdate

import httpx
import pytest

from acquire import AcquireError, Group, InputError, Malformed, NotCharged, Order, SoldOut
from acquire.sources.http import Http
from acquire.sources.testing import SourceConformance

STOCK = [{"id": n, "sex": "F" if n % 4 == 0 else "M"} for n in range(40)]


class Shop:
    """Pages in each way, and bills for every record that it sends under a new key."""

    def __init__(self, largest_page=100):
        self.bills, self.replies, self.largest_page = [], {}, largest_page

    def __call__(self, request):
        key, asked = request.headers["Idempotency-Key"], request.query | (request.body or {})
        if key in self.replies:
            return self.replies[key]
        stock = [row for row in STOCK if asked.get("gender", row["sex"]) == row["sex"]]
        size = min(int(asked["limit"]), self.largest_page)
        start = (int(asked["page"]) - 1) * size if "page" in asked else int(asked.get("offset", asked.get("cursor", 0)))
        if not (rows := stock[start : start + size]):
            return 404, {"error": "no more"}
        self.bills.append(len(rows))
        more = start + size < len(stock)
        link = request.path + "?" + str(httpx.QueryParams(asked | {"cursor": start + size}))
        meta = {"next": start + size, "link": f"http://{request.headers['Host']}{link}"} if more else {}
        reply = 200, {"errors": [], "data": rows, "meta": meta}, {"Link": f'<{link}>; rel="next"'} if more else {}
        return self.replies.setdefault(key or object(), reply)


@pytest.fixture
def opened():
    sources = []

    def opened(url, **settings):
        sources.append(source := Http(url, **settings))
        source.open()
        return source

    yield opened
    for source in sources:
        source.close()


class TestHttp(SourceConformance):
    count, stock, groups = 7, len(STOCK), (Group("women", {"Sex": "F"}),)

    @pytest.fixture(
        autouse=True,
        params=[
            {"paging": "offset"},
            {"paging": "page", "records": "data"},
            {"paging": "cursor", "next_cursor": "meta.next", "method": "POST"},
            {"paging": "cursor", "next_cursor": "meta.link"},
            {"paging": "cursor", "next_cursor": "Link"},
        ],
        ids=lambda settings: "-".join(settings.values()),
    )
    def vendor(self, serve, request):
        self.shop, self.settings = Shop(), request.param
        self.url = serve(self.shop).url

    def make_source(self):
        return Http(
            f"{self.url}/people", target={"sex": "gender"}, idempotency_header="Idempotency-Key", **self.settings
        )

    def charges(self):
        return len(self.shop.bills)


@pytest.mark.parametrize("largest_page", [100, 4])
def test_pages_of_changing_size_neither_skip_nor_repeat_nor_overbuy(serve, opened, largest_page):
    source = opened(serve(shop := Shop(largest_page)).url, paging="page", page_size=largest_page)
    ids, cursor = [], None
    for count in (3, 7, 5, 2, 9, 1, 6):
        delivery = source.fetch(Order("k", count, cursor))
        ids, cursor = ids + [row["id"] for row in delivery.records], delivery.cursor
        assert shop.bills[-1] <= count
    assert ids == list(range(sum(shop.bills)))


def test_a_fixed_page_is_not_bought_for_a_smaller_order(serve, opened):
    server = serve(Shop())
    with pytest.raises(NotCharged, match="min_order"):
        opened(server.url, paging="page", count_param="", page_size=10).fetch(Order("k", 9))
    assert not server.requests


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        *[((status, {}), NotCharged) for status in (400, 401, 404, 429)],
        ((307, {}, {"Location": "/elsewhere"}), NotCharged),
        *[((status, {}), AcquireError) for status in (408, 409, 500, 503)],
        ((200, b"<html>"), Malformed),
        ((200, {"a": [{}], "b": [{}]}), Malformed),
        ((200, {"error": "quota"}), Malformed),
        ((200, [1, 2]), Malformed),
        ((200, b"[{", {"Content-Length": 99}), httpx.RemoteProtocolError),
    ],
)
def test_only_a_sure_refusal_is_free_and_nothing_is_sent_twice(serve, opened, reply, error):
    server = serve(lambda request: reply)
    with pytest.raises(error) as caught:
        opened(server.url).fetch(Order("k", 5))
    assert len(server.requests) == 1
    assert error is not Malformed or caught.value.raw


def test_no_connection_is_free_but_no_reply_is_unknown(serve, opened, deaf_url):
    with pytest.raises(NotCharged):
        opened(deaf_url).fetch(Order("k", 5))
    release = threading.Event()
    with pytest.raises(httpx.ReadTimeout):
        opened(serve(lambda request: release.wait()).url, timeout=0.2).fetch(Order("k", 5))
    release.set()


def test_retry_after_in_seconds_or_as_a_date(serve, opened):
    for header, seconds in {"7": 7, formatdate(time.time() + 9000, usegmt=True): 9000, "soon": None}.items():
        with pytest.raises(NotCharged) as caught:
            opened(serve(lambda request, header=header: (429, {}, {"Retry-After": header})).url).fetch(Order("k", 5))
        assert caught.value.retry_after == (seconds and pytest.approx(seconds, rel=0.05))


def test_a_404_after_the_first_page_is_the_end(serve, opened):
    with pytest.raises(SoldOut):
        opened(serve(Shop()).url).fetch(Order("k", 5, cursor=40))


def test_the_last_page_is_not_bought_again(serve, opened):
    source = opened((server := serve(Shop())).url, paging="cursor", next_cursor="meta.next")
    last = source.fetch(Order("a", 50))
    with pytest.raises(SoldOut):
        source.fetch(Order("b", 50, last.cursor))
    assert (last.sold_out, len(server.requests)) == (True, 1)


def test_keys_do_not_follow_a_link_to_another_server(serve, opened):
    other = serve(Shop())
    source = opened(serve(lambda request: {"data": [{}], "next": other.url}).url, paging="cursor", next_cursor="next")
    with pytest.raises(NotCharged, match="must not get your keys"):
        source.fetch(Order("b", 1, source.fetch(Order("a", 1)).cursor))
    assert not other.requests


def test_a_group_is_asked_for_in_the_vendor_s_words(serve, opened):
    source = opened(serve(Shop()).url, target={"sex": "gender"}, values={"sex": {"F": "Female"}})
    assert source.fetch(Order("k", 2, group=Group("women", {"sex": "female"}))).records == [STOCK[0], STOCK[4]]


def test_the_query_in_the_url_is_kept(serve, opened):
    server = serve(lambda request: [])
    opened(server.url + "/?v=2", params={"q": "a&b"}).fetch(Order("k", 5))
    assert server.requests[0].query == {"v": "2", "q": "a&b", "limit": "5", "offset": "0"}


def test_labels_by_place_or_by_number(serve, opened):
    order = Order("k", 2, records=[{"_record": 4, "x": float("nan")}, {"_record": 9, "x": 1}])
    for reply in (["a", "b"], {"labels": [{"_record": 4, "label": "a"}, {"_record": 9, "label": "b"}]}):
        delivery = opened(serve(lambda request, reply=reply: reply).url).fetch(order)
        assert delivery.records == [{"_record": 4, "label": "a"}, {"_record": 9, "label": "b"}]
    with pytest.raises(Malformed):
        opened(serve(lambda request: ["a"]).url).fetch(order)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"paging": "cursor"}, "next_cursor"), ({"body": {"a": 1}}, "POST"), ({"headers": {"X": "a\nb"}}, "line break")],
)
def test_bad_settings(opened, deaf_url, settings, message):
    with pytest.raises(InputError, match=message):
        opened(deaf_url, **settings)


def test_a_campaign_pays_what_the_vendor_bills_and_keeps_its_key_secret(serve, cli, tmp_path, monkeypatch):
    shop, faults = Shop(), iter(["429", "500", None, "500"])

    def flaky(request):
        if (fault := next(faults, None)) == "429":
            return 429, {}, {"Retry-After": "0"}
        reply = shop(request)
        return (500, {"echo": request.headers["Authorization"]}) if fault else reply

    monkeypatch.setenv("SHOP_KEY", "dummy-key-1234")
    campaign = f"""
        budget = 20
        [data]
        id = "id"
        [[require]]
        count = 6
        each = {{ sex = ["F", "M"] }}
        [sources.shop]
        type = "http"
        url = "{serve(flaky).url}"
        headers = {{ Authorization = "Bearer ${{SHOP_KEY}}" }}
        idempotency_header = "Idempotency-Key"
        price = 0.25
    """
    result = cli("run", "--yes", campaign=campaign)
    assert (result["state"], float(result["spent"])) == ("met", 0.25 * sum(shop.bills))
    assert not any(b"dummy-key-1234" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
