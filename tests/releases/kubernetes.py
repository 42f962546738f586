"""A stand-in for a cluster's RBAC API, on 127.0.0.1. It stores objects and checks nothing."""

import json
import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_address
from urllib.parse import parse_qs, unquote, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import Encoding

from tests.support.keys import key, private


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        url, objects = urlsplit(self.path), self.server.objects
        path, last = unquote(url.path), url.path.rpartition("/")[2]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.command == "PATCH":
            found = objects[path] = json.loads(body)
            found["metadata"] |= {"uid": path, "resourceVersion": "1"}
        elif self.command == "DELETE":
            found = objects.pop(path, None)
        elif last in ("clusterroles", "clusterrolebindings", "rolebindings"):
            terms = parse_qs(url.query)["labelSelector"][0].split(",")
            labels = dict(term.split("=") for term in terms).items()
            items = [
                each
                for each in objects.values()
                if f"{each['kind'].lower()}s" == last
                and labels <= each["metadata"]["labels"].items()
            ]
            found = {"metadata": {}, "items": items}
        else:
            found = objects.get(path)
        reply = json.dumps(found or {"message": "not found"}).encode()
        self.send_response(200 if found else 404)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_PATCH = do_DELETE = respond

    def log_message(self, *_):
        pass


def certificate(secret):
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "kubernetes")])
    start, end = (datetime(year, 1, 1, tzinfo=UTC) for year in (2000, 2200))
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    made = x509.CertificateBuilder(name, name, secret.public_key(), 1, start, end)
    signed = made.add_extension(address, critical=False).sign(secret, hashes.SHA256())
    return signed.public_bytes(Encoding.PEM).decode()


@contextmanager
def serving(objects, scratch):
    """Keeps the objects, by path, in the given dict. Yields the server's URL and certificate."""
    authority, pem = certificate(key("P-256")), scratch / "kubernetes.pem"
    pem.write_text(private(key("P-256")) + authority)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.objects = objects
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}", authority
        finally:
            server.shutdown()
