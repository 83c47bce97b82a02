"""Servers on 127.0.0.1 for the tests and benchmarks of object storage. Each is a context manager."""

import contextlib
import http.server
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from collections import Counter
from pathlib import Path

KEY, SECRET = "dummykey", "dummysecret"


def options_for(port):
    """With keys and an endpoint, a client looks nowhere else."""
    keys = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
    return keys | {"aws_region": "us-east-1", "aws_endpoint": f"http://127.0.0.1:{port}", "aws_allow_http": "true"}


def environment_for(port):
    return {key.upper(): value for key, value in options_for(port).items()} | {"AWS_EC2_METADATA_DISABLED": "true"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(attempt):
    deadline = time.monotonic() + 60
    while True:
        try:
            return attempt()
        except (OSError, ValueError):
            if time.monotonic() > deadline:
                raise
        time.sleep(0.05)


@contextlib.contextmanager
def running(command, **options):
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def minio(binary, folder):
    """Gives the port of a MinIO that has one bucket, `bucket`."""
    port, data = free_port(), Path(folder, "data")
    (data / "bucket").mkdir(parents=True)
    environment = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "HOME": str(folder)}
    environment |= dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off")
    with running([binary, "server", data, "--address", f"127.0.0.1:{port}", "--quiet"], env=environment):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        wait_for(lambda: direct.open(f"http://127.0.0.1:{port}/minio/health/cluster").close())
        yield port


class Relay:
    """Passes connections on to a port, and counts the bytes of both directions and the HTTP requests."""

    def __init__(self, target):
        self._target, self._listener, self._lock = target, socket.create_server(("127.0.0.1", 0)), threading.Lock()
        self.port = self._listener.getsockname()[1]
        self._counts = Counter()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.close()

    def take_counts(self):
        """`bytes`, and the requests by method, since the last call."""
        with self._lock:
            counts, self._counts = self._counts, Counter()
        return counts

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                threading.Thread(target=self._serve, args=[near], daemon=True).start()

    def _serve(self, near):
        with contextlib.suppress(OSError), near, socket.create_connection(("127.0.0.1", self._target)) as far:
            back = threading.Thread(target=self._pump, args=[far, near], daemon=True)
            back.start()
            self._pump(near, far)
            back.join()

    def _pump(self, source, sink):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 20):
                with self._lock:
                    self._counts["bytes"] += len(data)
                    if data.startswith((b"GET /", b"PUT /", b"HEAD /", b"POST /", b"DELETE /")):
                        self._counts[data[: data.index(b" ")].decode()] += 1
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class Web(http.server.ThreadingHTTPServer):
    """Serves `files` by range. Each of `faults` in turn answers one request instead: it takes the `Reply`."""

    def __init__(self, files, tls=None):
        super().__init__(("127.0.0.1", 0), Reply)
        self.files, self.faults, self.requests = files, [], []
        self.has_ranges = self.has_etags = self.has_conditions = True
        self.port = self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *arguments):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(*arguments)


class Reply(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.requests.append(self.path)
        try:
            answer = self.server.faults.pop(0)
        except IndexError:
            answer = Reply.serve
        answer(self)

    do_HEAD = do_GET

    def serve(self, is_cut=False):
        content = self.server.files.get(self.path.partition("?")[0])
        if content is None:
            return self.send(404)
        headers = {"ETag": f'"{hash(content)}"'} if self.server.has_etags else {}
        if self.server.has_conditions and self.headers["If-Match"] not in (None, headers.get("ETag")):
            return self.send(412)
        if not (self.server.has_ranges and self.headers["Range"]):
            return self.send(200, content, headers, is_cut)
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        start = int(first) if first else max(len(content) - int(last), 0)
        part = content[start : int(last) + 1 if first and last else None]
        if not part:
            return self.send(416)
        headers["Content-Range"] = f"bytes {start}-{start + len(part) - 1}/{len(content)}"
        return self.send(206, part, headers, is_cut)

    def send(self, status, body=b"", headers=(), is_cut=False):
        self.send_response(status)
        for name, value in dict(headers, **{"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if is_cut else body)
        self.close_connection |= is_cut

    def log_message(self, *_):
        pass
