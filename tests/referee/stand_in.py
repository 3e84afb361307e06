"""A chat server that answers from a table of labels, for tests and measurements.

    python -m tests.referee.stand_in labels.tsv --port 8000

The table has the form of training/jurystream_training/labels.tsv: a header `key<tab>question question …`, and
then a text's key and its digits on each line. A text or question that is not there gets status 400. The
parent is ignored. Tokens are not counted, but put at one for every four bytes.
"""

import argparse
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from jurystream_training.sources.row import key_of


class Reply(NamedTuple):
    status: int
    body: bytes = b"{}"
    headers: dict = {}  # noqa: RUF012


class Asked(NamedTuple):
    path: str
    headers: dict
    body: dict

    @property
    def data(self):
        return json.loads(self.body["messages"][-1]["content"])

    @property
    def questions(self):
        return list(self.body["response_format"]["json_schema"]["schema"]["properties"])


def completion(content, tokens=100, finish_reason="stop", **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    return Reply(200, json.dumps({"choices": [choice], "usage": {"total_tokens": tokens}}).encode())


def saying(digit):
    return lambda asked: completion(json.dumps(dict.fromkeys(asked.questions, digit)))


def from_table(*paths):
    table = {}
    for path in paths:
        (_, header), *lines = (line.split("\t") for line in Path(path).read_text().splitlines() if line)
        table |= {line[0]: dict(zip(header.split(), map(int, line[1]), strict=False)) for line in lines}

    def answer(asked):
        digits = table.get(key_of(asked.data["post"]), {})
        if digits.keys() >= set(asked.questions):
            content = json.dumps({question: digits[question] for question in asked.questions})
            return completion(content, (len(json.dumps(asked.body["messages"])) + len(content)) // 4)
        return Reply(400)

    return answer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.append(
            asked := Asked(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        )
        if (reply := self.server.answer(asked)) is None:
            return
        with suppress(ConnectionError):  # the caller gave up
            self.send_response(reply.status)
            usual = {"Content-Type": "application/json", "Content-Length": len(reply.body)}
            for name, value in (usual | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)

    def log_message(self, *_):
        pass


class StandIn(ThreadingHTTPServer):
    """`answer` gets each request, on a thread of its own. If it returns None, the connection is cut."""

    request_queue_size = 128

    def __init__(self, answer, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.answer, self.asked, self.released = answer, [], threading.Event()
        self.settings = {
            "referee_url": f"http://127.0.0.1:{self.server_port}/v1",
            "referee_model": "stand-in",
        }

    def stall(self, then):
        """Answer nothing until `released` is set."""
        self.answer = lambda asked: self.released.wait() and then(asked)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", nargs="+", type=Path)
    parser.add_argument("--port", type=int, default=0, help="default: a free one")
    args = parser.parse_args()
    server = StandIn(from_table(*args.table), args.port)
    print(*(f"JURYSTREAM_{name.upper()}={value}" for name, value in server.settings.items()), flush=True)
    with suppress(KeyboardInterrupt):
        server.serve_forever()
