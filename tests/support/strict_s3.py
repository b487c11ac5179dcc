"""A loopback gateway before the test S3 server, which refuses what AWS would."""

import http.client
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


@contextmanager
def strict_s3(endpoint, regions, prefixes):
    """Gives its endpoint. Each bucket lies in a region, only keys below `prefixes` are allowed, and no copy is."""

    class Gateway(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def handle_any(self):
            body, url = self.body(), urlsplit(self.path)
            bucket, _, key = url.path[1:].partition("/")
            asked = key or parse_qs(url.query).get("prefix", [""])[0]
            own = {"x-amz-bucket-region": regions[bucket]}
            if re.search(r"/([\w-]+)/s3/", self.headers["Authorization"])[1] != regions[bucket]:
                return self.answer(301, own, b"")
            if not asked.startswith(prefixes) or "x-amz-copy-source" in self.headers:
                return self.answer(403, own, b"")
            server = http.client.HTTPConnection(urlsplit(endpoint).netloc)
            server.request(self.command, self.path, body, dict(self.headers))
            with server.getresponse() as reply:
                self.answer(reply.status, dict(reply.headers), reply.read())
            server.close()

        def body(self):
            if self.headers["Transfer-Encoding"] != "chunked":
                return self.rfile.read(int(self.headers["Content-Length"] or 0))
            framed, size = b"", None
            while size != 0:
                size = int(line := self.rfile.readline(), 16)
                framed += line + self.rfile.read(size + 2)
            return framed

        def answer(self, status, headers, content):
            self.send_response_only(status)
            headers.pop("Transfer-Encoding", None)
            for name, value in ({"Content-Length": len(content)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_any

    with ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as gateway:
        threading.Thread(target=gateway.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{gateway.server_port}"
        finally:
            gateway.shutdown()
