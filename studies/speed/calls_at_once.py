"""Labels records through a local server that takes its time over each call, beside a plain pool of threads."""

import json
import multiprocessing
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import click
import httpx
import numpy as np
import pandas as pd

from acquire.api import Campaign
from acquire.core.terminal import table

SECONDS_A_CALL = 0.2
CLASSES = ["low", "high"]


class Model(BaseHTTPRequestHandler):
    """Answers as a chat model would that is asked to label each line of the user's message."""

    protocol_version, wbufsize = "HTTP/1.1", -1

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        rows = map(json.loads, asked["messages"][-1]["content"].splitlines())
        labels = [{"_record": row["_record"], "label": CLASSES[float(row["x"]) > 0], "confidence": 0.9} for row in rows]
        choice = {"message": {"content": json.dumps({"labels": labels})}, "finish_reason": "stop"}
        reply = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 900, "completion_tokens": 200}}).encode()
        time.sleep(SECONDS_A_CALL)
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_: Any) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def by_thread_pool(records: pd.DataFrame, url: str, batch: int, at_once: int) -> int:
    lines = [json.dumps({"_record": number} | row) for number, row in enumerate(records.to_dict("records"))]
    with httpx.Client(trust_env=False) as client, ThreadPoolExecutor(at_once) as pool:

        def ask(start: int) -> list[Any]:
            messages = [{"role": "user", "content": "\n".join(lines[start : start + batch])}]
            reply = client.post(f"{url}/chat/completions", json={"messages": messages}).json()
            return json.loads(reply["choices"][0]["message"]["content"])["labels"]

        return sum(map(len, pool.map(ask, range(0, len(lines), batch))))


def by_campaign(records: pd.DataFrame, url: str, batch: int, at_once: int) -> int:
    labeller = {"type": "openai", "base_url": url, "model": "m", "price": 0.001, "batch": batch, "concurrency": at_once}
    keys = {
        "budget": len(records),
        "data": {"id": "id", "label": "y", "unlabelled": records, "classes": CLASSES},
        "require": [{"count": len(records)}],
        "labellers": {"llm": labeller},
    }
    with tempfile.TemporaryDirectory() as folder:
        campaign = Campaign(keys, ledger=Path(folder, "labels.duckdb"))
        campaign.run(yes=True)
        return campaign.query("SELECT count(*) FROM labels")[1][0][0]


@click.command()
@click.option("--records", default=20_000, show_default=True)
@click.option("--batch", default=20, show_default=True, help="Records in one call.")
@click.option("--at-once", default=16, show_default=True)
def main(records: int, batch: int, at_once: int) -> None:
    rows, times = pd.DataFrame({"id": range(records), "x": np.random.default_rng(0).normal(size=records)}), []
    with Server(("127.0.0.1", 0), Model) as server:
        serving = multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True)
        serving.start()
        for name, way in (("A pool of threads", by_thread_pool), ("A campaign", by_campaign)):
            began, used = time.perf_counter(), time.process_time()
            labels = way(rows, f"http://127.0.0.1:{server.server_port}/v1", batch, at_once)
            times.append((name, labels, time.perf_counter() - began, time.process_time() - used))
        serving.terminate()
    shown = [(name, f"{n:,}", f"{wall:.1f}", f"{cpu:.1f}", f"{wall / times[0][2]:.2f}") for name, n, wall, cpu in times]
    click.echo(table(["", "Labels", "Seconds", "CPU seconds", "Ratio"], shown))


if __name__ == "__main__":
    main()
