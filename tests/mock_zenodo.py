"""A loopback server of real zips, with the faults that the real one has been seen to have."""

import hashlib
import io
import re
import threading
import zipfile
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import ROOT


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path.split("/")[-1].split("?")[0]
        if name not in server.files:
            return self.send_error(404)
        content, asked = server.files[name], re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        first, last = 0, len(content)
        if asked and server.ranges:
            first = int(asked[1]) if asked[1] else max(0, last - int(asked[2]))
            last = min(last, int(asked[2]) + 1) if asked[1] and asked[2] else last
        body = content[first:last]
        fault = server.faults.pop(0) if server.faults and len(body) > server.faults_above else None
        self.send_response(429 if fault == "busy" else 206 if asked and server.ranges else 200)
        if fault == "busy":
            self.send_header("Retry-After", "0")
            body = b""
        elif asked and server.ranges:
            self.send_header("Content-Range", f"bytes {first}-{last - 1}/{len(content)}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        middle = len(body) // 2
        body = {"cut": body[:middle], "corrupt": body[:middle] + bytes(40) + body[middle + 40 :]}.get(fault, body)
        server.requests.append((name, first, len(body), self.headers["User-Agent"]))
        with suppress(ConnectionError):  # the client hangs up on a whole archive that it asked only a part of
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(files, folder):
    """Serve ``files``, and write the shipped descriptions to ``folder`` with their address and checksums."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.ranges, server.faults, server.faults_above, server.requests = files, True, [], 0, []
    folder.mkdir(exist_ok=True)
    for description in (ROOT / "datasets").glob("*.toml"):
        text = description.read_text(encoding="utf-8").replace(
            "https://zenodo.org", f"http://127.0.0.1:{server.server_port}"
        )
        for name, content in files.items():
            text = re.sub(
                rf'"{name}" = .*',
                f'"{name}" = {{ size = {len(content)}, md5 = "{hashlib.md5(content).hexdigest()}" }}',
                text,
            )
        (folder / description.name).write_text(text, encoding="utf-8")
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
