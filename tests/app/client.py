"""Talking to a workbench that a test has started, as its own pages do."""

import json
import time
from dataclasses import dataclass
from html import unescape
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from filelock import FileLock

from loadflock.meters.store.manifest import LOCK

MARKUP = '=1<b id="injected">'  # a dwelling that must stay text everywhere


@dataclass
class Answer:
    status: int
    headers: dict
    body: bytes

    @property
    def text(self):
        return unescape(self.body.decode())


class Client:
    def __init__(self, served):
        self.served, self.bench = served, served.bench
        address = urlsplit(served.address)
        self.port, self.root, self.origin = address.port, address.path, f"http://{address.netloc}"

    def send(self, method, target, body=None, **headers):
        """Send a request exactly as it is given, to this server alone."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            named = {name.replace("_", "-"): own for name, own in headers.items()}
            connection.request(method, target, body, named)
            answer = connection.getresponse()
            return Answer(answer.status, dict(answer.headers), answer.read())
        finally:
            connection.close()

    def get(self, page="", /, **query):
        return self.send("GET", f"{self.root}{page}?{urlencode(query)}")

    def post(self, page, /, **fields):
        kind, body = "application/x-www-form-urlencoded", urlencode(fields, doseq=True)
        return self.send("POST", self.root + page, body, Origin=self.origin, Content_Type=kind)

    def call(self, method, target, body):
        body = body if isinstance(body, bytes) else json.dumps(body)
        return self.send(method, target, body, Origin=self.origin, Accept="application/json")

    def upload(self, name, content, command="import", field="files"):
        """Upload a file, and return the value that its field then offers."""
        about = {"command": command, "field": field, "files": [[name, len(content)]]}
        url = json.loads(self.call("POST", f"{self.root}uploads", about).body)["url"]
        assert self.call("PUT", f"{url}/0/0", content).status == 200
        return json.loads(self.call("POST", url, about).body)["offers"][0][0]

    def run(self, command, /, **fields):
        """Fill in a job's form, and return its run once that has ended."""
        answer = self.post(f"jobs/{command}", **fields)
        assert answer.status == 303, answer.text
        self.wait()
        return self.bench.runs.all()[0]

    def holding_the_store(self):
        """Take the store's lock, so that a run that changes it stays under way."""
        return FileLock(self.bench.store / LOCK)

    def wait(self, until=lambda progress: not progress):
        deadline = time.monotonic() + 300
        while not until(json.loads(self.get("progress").body)):
            assert time.monotonic() < deadline
            time.sleep(0.1)
