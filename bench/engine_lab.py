"""Real llama-servers on loopback, and ways to break them, for measuring and testing `audit`."""

import contextlib
import json
import os
import random
import secrets
import socket
import subprocess
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

# Only the servers started here know it, so no other program on the same port passes for one.
API_KEY = secrets.token_hex(16)
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))

Request = dict[str, Any]


def fetch(url: str, request: Request | None = None) -> tuple[int, bytes]:
    body = None if request is None else json.dumps(request).encode()
    headers = {"Authorization": f"Bearer {API_KEY}", "Content-Type": "application/json"}
    try:
        with OPENER.open(urllib.request.Request(url, body, headers), timeout=600) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


@dataclass
class Server:
    url: str
    process: subprocess.Popen[bytes]


@contextlib.contextmanager
def llama_server(model: Path, *flags: str) -> Iterator[Server]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = ["llama-server", "--model", str(model), "--host", "127.0.0.1", "--port", str(port)]
    command += ["--api-key", API_KEY, "--threads", "1", "--device", "none", "--fit", "off", *flags]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    server = Server(f"http://127.0.0.1:{port}", process)
    try:
        deadline = time.monotonic() + 120
        while not is_up(server.url):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"llama-server did not start on {model} with {flags}")
            time.sleep(0.05)
        yield server
    finally:
        process.kill()
        process.wait()


def is_up(url: str) -> bool:
    try:
        return fetch(url + "/props")[0] == 200
    except OSError:
        return False


# Takes a path and a request, and gives a status and a body.
Answerer = Callable[[str, Request], tuple[int, bytes]]


@contextlib.contextmanager
def proxy(answer: Answerer) -> Iterator[str]:
    """Lists no model, so an audit through it has only the replies to go by."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.reply(404, b"")

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.reply(*answer(self.path, json.loads(body)))

        def reply(self, status: int, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()


def forward(server: Server) -> Answerer:
    return lambda path, request: fetch(server.url + path, request)


def remembering(answer: Answerer) -> Answerer:
    """Lets several audits judge the very same replies."""
    known: dict[str, tuple[int, bytes]] = {}

    def recall(path: str, request: Request) -> tuple[int, bytes]:
        key = path + json.dumps(request)
        if key not in known:
            known[key] = answer(path, request)
        return known[key]

    return recall


def switch(is_broken: Callable[[Request], bool], sound: Answerer, broken: Answerer) -> Answerer:
    return lambda path, request: (broken if is_broken(request) else sound)(path, request)


def prompt_text(request: Request) -> str:
    return str(request.get("prompt") or "".join(m["content"] for m in request["messages"]))


def is_long(request: Request) -> bool:
    return len(prompt_text(request)) > 1000


def is_later_turn(request: Request) -> bool:
    return bool(request["cache_prompt"])


def editing(answer: Answerer, edit: Callable[[dict[str, Any]], None]) -> Answerer:
    """Edits each event of a streamed reply."""

    def edit_line(line: bytes) -> bytes:
        if not line.startswith(b"data: {"):
            return line
        event = json.loads(line.removeprefix(b"data: "))
        edit(event)
        return b"data: " + json.dumps(event).encode()

    def edited(path: str, request: Request) -> tuple[int, bytes]:
        status, body = answer(path, request)
        return status, b"\n".join(map(edit_line, body.split(b"\n")))

    return edited


def text_only(answer: Answerer) -> Answerer:
    def edit(event: dict[str, Any]) -> None:
        for choice in event.get("choices", []):
            choice.pop("logprobs", None)

    return editing(answer, edit)


def rewriting(answer: Answerer, rewrite: Callable[[str], str]) -> Answerer:
    """The ids and log-probabilities stay right, and must not vouch for the text."""

    def edit(event: dict[str, Any]) -> None:
        for choice in event.get("choices", []):
            holder, key = (choice["delta"], "content") if "delta" in choice else (choice, "text")
            holder[key] = rewrite(holder.get(key) or "")

    return editing(answer, edit)


def planted_faults(sound: Answerer, damaged: Answerer) -> dict[str, Answerer]:
    garbage = rewriting(sound, lambda text: "!" if text else "")
    return {
        "garbage": garbage,
        "empty replies": rewriting(sound, lambda _: ""),
        "garbage after long prompts": switch(is_long, sound, garbage),
        "garbage on second turns": switch(is_later_turn, sound, garbage),
        "a damaged tensor": damaged,
        "a damaged tensor after long prompts": switch(is_long, sound, damaged),
        "a damaged tensor on second turns": switch(is_later_turn, sound, damaged),
    }


def damage(programs: Path, model: Path, out: Path, tensor: str, share: float = 1) -> Path:
    """Shuffles that share of a tensor's rows, so that every block stays valid."""
    report = json.loads(subprocess.check_output([programs / "gguf-inspect", model, "--json"]))
    entry = next(entry for entry in report["tensors"] if entry["name"] == tensor)
    data = bytearray(model.read_bytes())
    size = entry["bytes"] // entry["shape"][1]
    starts = [entry["offset"] + row * size for row in range(int(entry["shape"][1] * share))]
    rows = [data[start : start + size] for start in starts]
    random.Random(1).shuffle(rows)
    for start, row in zip(starts, rows, strict=True):
        data[start : start + size] = row
    out.write_bytes(data)
    return out


def audit(programs: Path, model: Path, url: str, *flags: str | Path) -> tuple[int, Any]:
    """The exit code, and the JSON report or else the message."""
    command = [programs / "gguf-verify", "audit", model, "--endpoint", url + "/v1", "--json"]
    result = subprocess.run(
        list(map(str, [*command, "--device", "cpu", "--threads", "1", *flags])),
        capture_output=True,
        text=True,
        env={**os.environ, "ASSAY_API_KEY": API_KEY, "no_proxy": "127.0.0.1"},
        check=False,
    )
    return result.returncode, json.loads(result.stdout) if result.stdout else result.stderr
