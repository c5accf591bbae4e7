"""A proxy in front of a store's server. It records requests, shortens listings' pages, and fails when told to."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote

PAGE = 7


class Request(NamedTuple):
    method: str
    url: str
    authorization: str
    is_listing: bool
    downloaded: int  # The bytes of a file that the server was asked for, whether or not the client took them all.


class Gateway(ThreadingHTTPServer):
    """`fault(method, url, is_download)` gives an HTTP status to answer with, "cut" to break an answer off, or None."""

    def __init__(self, server_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.behind = server_port
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self):
        self.requests = []
        self.fault = lambda method, url, is_download: None

    @property
    def downloaded(self):
        return sum(request.downloaded for request in self.requests)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _pass_on(self):
        body, url = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.path
        is_get = self.command == "GET"
        is_listing = is_get and ("list-type=2" in url or url.partition("?")[0].endswith("/o"))
        is_download = is_get and not is_listing and not url.startswith("/storage/")
        if is_listing and "max" not in url:
            url += f"&max-keys={PAGE}&maxResults={PAGE}"
        fault = self.server.fault(self.command, unquote(self.path), is_download)
        if isinstance(fault, int):
            status, headers, answer = fault, {"Content-Length": "0"}, b""
        else:
            status, headers, answer = self._ask_server(url, body)
        signed = self.headers.get("Authorization", "")
        self.server.requests.append(Request(self.command, unquote(url), signed, is_listing, is_download * len(answer)))
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer[: len(answer) // 2] if fault == "cut" else answer)
        self.close_connection = fault == "cut"

    def _ask_server(self, url, body):
        server = http.client.HTTPConnection("127.0.0.1", self.server.behind)
        server.request(self.command, url, body, {name: text for name, text in self.headers.items() if name != "Expect"})
        response = server.getresponse()
        answer = response.read()
        server.close()
        headers = {name.title(): text for name, text in response.getheaders()}
        if self.command != "HEAD":
            headers["Content-Length"] = str(len(answer))
        for name in ("Connection", "Transfer-Encoding"):
            headers.pop(name, None)
        return response.status, headers, answer

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _pass_on
