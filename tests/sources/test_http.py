import threading
import time
from email.utils import formatdate

import httpx
import pytest

from acquire import CursorExpired, Group, InputError, Malformed, NotCharged, Order, SoldOut, StillWorking, Unanswered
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
        *[((status, {}, {"Location": "/login"}), NotCharged) for status in (302, 303, 307)],
        ((200, {"error": {"code": 429, "message": "slow down"}}), NotCharged),
        ((200, {"data": [], "errors": [{"message": "quota"}]}), Malformed),
        ((202, {"results": []}), StillWorking),
        *[((status, {}), Unanswered) for status in (408, 409, 500, 503)],
        ((200, b"<html>"), Malformed),
        ((200, {"a": [{}], "b": [{}]}), Malformed),
        ((200, {"error": "quota"}), Malformed),
        ((200, [1, 2]), Malformed),
        ((200, b"[{", {"Content-Length": 99}), Unanswered),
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
    with pytest.raises(Unanswered, match="did not reply"):
        opened(serve(lambda request: release.wait()).url, timeout=0.2).fetch(Order("k", 5))
    release.set()


def test_retry_after_in_seconds_or_as_a_date(serve, opened):
    for header, seconds in {"7": 7, formatdate(time.time() + 9000, usegmt=True): 9000, "soon": None}.items():
        with pytest.raises(NotCharged) as caught:
            opened(serve(lambda request, header=header: (429, {}, {"Retry-After": header})).url).fetch(Order("k", 5))
        assert caught.value.retry_after == (seconds and pytest.approx(seconds, rel=0.05))


@pytest.mark.parametrize(
    ("status", "settings", "error", "lasting"),
    [
        (503, {}, Unanswered, None),
        (503, {"free_statuses": [503]}, NotCharged, False),
        (202, {"free_statuses": [202]}, NotCharged, False),
        (400, {"billed_statuses": [400]}, Unanswered, None),
        (409, {"idempotency_header": "Key"}, StillWorking, None),
        (403, {}, NotCharged, False),
    ],
)
def test_a_failure_keeps_the_vendor_s_words_and_pause(serve, opened, status, settings, error, lasting):
    reply = status, {"error": {"message": "Back soon."}, "trace": "x" * 5000}, {"Retry-After": "120"}
    with pytest.raises(error, match=f"^HTTP {status}: Back soon.") as caught:
        opened(serve(lambda request: reply).url, **settings).fetch(Order("k", 5))
    assert (caught.type, caught.value.retry_after, getattr(caught.value, "lasting", None)) == (error, 120, lasting)


@pytest.mark.parametrize("reply", [(401, {}), (302, b"", {"Location": "/login"})])
def test_a_wrong_key_is_not_waited_out(serve, opened, reply):
    with pytest.raises(NotCharged) as caught:
        opened(serve(lambda request: reply).url).fetch(Order("k", 5))
    assert caught.value.lasting


def test_an_accepted_order_is_collected_from_its_address(serve, opened):
    job = iter([(202, {}), {"status": "running", "results": []}, (303, b"", {"Location": "/files/1"})])

    def vendor(request):
        if request.method == "POST":
            return 202, {"results": []}, {"Location": "/jobs/1"}
        return next(job) if request.path == "/jobs/1" else STOCK[:2]

    source, order = opened(serve(vendor).url, method="POST"), Order("k", 2)
    with pytest.raises(StillWorking) as caught:
        source.fetch(order)
    polls = [source.poll(order, caught.value.ticket) for _ in range(3)]
    assert [(poll.records, poll.done) for poll in polls] == [([], False), ([], False), (STOCK[:2], True)]


@pytest.mark.parametrize(
    ("first", "refusal", "same_run", "error"),
    [
        ({"data": STOCK[:5]}, (404, {}), False, CursorExpired),
        ({"data": STOCK[:5]}, (404, {}), True, SoldOut),
        ({"data": STOCK[:3]}, (404, {}), False, SoldOut),
        ({"data": STOCK[:5], "total": 5}, (404, {}), False, SoldOut),
        ({"data": STOCK[:3], "total": 40}, (404, {}), False, CursorExpired),
        ({"data": STOCK[:5]}, (400, {"message": "The cursor has expired"}), True, CursorExpired),
        ({"data": STOCK[:5]}, (400, {"message": "Invalid cursor"}), False, CursorExpired),
        ({"data": STOCK[:5]}, (400, {"message": "Invalid cursor"}), True, NotCharged),
        ({"data": STOCK[:5]}, (400, {"message": "Your token has expired"}), False, NotCharged),
    ],
)
def test_a_search_starts_anew_only_on_evidence_that_its_cursor_expired(serve, opened, first, refusal, same_run, error):
    url = serve(lambda request: refusal if "cursor" in request.query else first | {"next": "abc"}).url
    source, later = (opened(url, paging="cursor", next_cursor="next") for _ in range(2))
    cursor = source.fetch(Order("a", 5)).cursor
    with pytest.raises(error) as caught:
        (source if same_run else later).fetch(Order("b", 5, cursor))
    assert caught.type is error


def test_the_listing_changes_with_the_query_and_not_with_the_key(deaf_url):
    us = Http(f"{deaf_url}?country=US&api_key=one").listing()
    assert us == Http(deaf_url, params={"api_key": "two", "country": "US"}, page_size=5).listing()
    assert us != Http(deaf_url, params={"country": "CA"}).listing() and "one" not in us


def test_a_bad_entry_does_not_sink_its_page(serve, opened):
    delivery = opened(serve(lambda request: [STOCK[0], None, STOCK[2]]).url).fetch(Order("k", 3))
    assert (delivery.records, delivery.cursor) == ([STOCK[0], STOCK[2]], 3) and "1 of the records" in delivery.note


def picky(request):
    if any(record["text"] == "bad" for record in request.body["records"]):
        return 422, {"detail": "Unreadable text"}
    return ["fine"] * len(request.body["records"])


def to_label(*texts):
    return Order("k", len(texts), records=[{"_record": n, "text": text} for n, text in enumerate(texts)])


def test_a_refused_record_is_found_and_each_other_is_billed_once(serve, opened):
    source = opened((server := serve(picky)).url, idempotency_header="Key")
    rows = source.fetch(to_label(*["ok"] * 13, "bad", *["ok"] * 26)).records
    assert [row for row in rows if "error" in row] == [{"_record": 13, "error": "HTTP 422: Unreadable text"}]
    assert sum(len(reply) for reply in map(picky, server.requests) if isinstance(reply, list)) == 39 == len(rows) - 1
    assert len({request.headers["Key"] for request in server.requests}) == len(server.requests)


def test_with_a_fee_an_order_is_one_billed_call(serve, opened):
    opened((server := serve(picky)).url, fee="1").fetch(to_label("bad", *["ok"] * 9))
    assert sum(isinstance(reply, list) for reply in map(picky, server.requests)) == 1


def test_records_are_not_blamed_when_all_are_refused(serve, opened):
    with pytest.raises(NotCharged, match="Unreadable text"):
        opened((server := serve(picky)).url).fetch(to_label(*["bad"] * 100))
    assert len(server.requests) < 12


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


@pytest.mark.parametrize(("words", "lasting"), [("API rate limit exceeded", False), ("Wrong key", True)])
def test_a_403_that_means_slow_down_may_pass(serve, words, lasting):
    source = Http(serve(lambda request: (403, {"message": words})).url)
    source.open()
    with pytest.raises(NotCharged, match=words) as caught:
        source.fetch(Order("k", 1))
    assert caught.value.lasting == lasting
