"""A real kube-apiserver, etcd and kube-controller-manager on 127.0.0.1."""

import base64
import json
import secrets
import ssl
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path

import urllib3
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.external.deployed.support import TOOLS, environment, eventually, free_port, serving

BIN = TOOLS / "kubernetes/bin"
PEM = serialization.Encoding.PEM
CONTROLLERS = (
    "deployment,replicaset,statefulset,daemonset,job,disruption,"
    "resourcequota,serviceaccount,garbagecollector"
)


@dataclass
class ApiServer:
    url: str
    folder: Path  # holds ca.crt, sa.key, sa.pub and the logs
    admin_token: str
    user_token: str  # of the user `tester`, who has no rights until a test gives some

    @property
    def authority(self):
        return (self.folder / "ca.crt").read_text()

    def run(self, *arguments, token=None, stdin=None):
        """kubectl, as an administrator or as the token's bearer. Text or objects go to stdin."""
        return subprocess.run(
            [
                *(BIN / "kubectl", "--server", self.url, "--token", token or self.admin_token),
                *("--certificate-authority", self.folder / "ca.crt"),
                *("--cache-dir", self.folder / "cache", *arguments),
            ],
            input=stdin if isinstance(stdin, str) else json.dumps(stdin),
            env=environment(KUBECONFIG=str(self.folder / "no-kubeconfig")),
            capture_output=True,
            text=True,
            timeout=60,
        )

    def kubectl(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "--output=json"))

    @cached_property
    def _pool(self):
        context = ssl.create_default_context(cadata=self.authority)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return urllib3.PoolManager(ssl_context=context, maxsize=8, retries=False)

    def request(self, method, path, body=None, **options):
        """Returns the reply to an administrator's call. It is far cheaper than kubectl."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.admin_token}", "Content-Type": kind}
        return self._pool.request(method, self.url + path, json=body, headers=headers, **options)

    def call(self, method, path, body=None):
        reply = self.request(method, path, body)
        assert reply.status < 300, reply.data
        return reply.json()

    def kubeconfig(self, name="prod", token=None):
        """Returns a kubeconfig with one context, as an administrator or as the token's bearer."""
        cluster = {
            "server": self.url,
            "certificate-authority-data": base64.b64encode(self.authority.encode()).decode(),
        }
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token or self.admin_token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "current-context": name,
        }


def new_key():
    return rsa.generate_private_key(65537, 2048)


def write_key(path, key):
    form = serialization.PrivateFormat.TraditionalOpenSSL
    path.write_bytes(key.private_bytes(PEM, form, serialization.NoEncryption()))


def certificate(name, key, signer, extension):
    """Without key identifiers, like an older EKS cluster's, which strict checking rejects."""

    def named(text):
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(named(name))
        .issuer_name(named("kubernetes"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(extension, critical=True)
        .sign(signer, hashes.SHA256())
        .public_bytes(PEM)
        .decode()
    )


def new_authority():
    key = new_key()
    return key, certificate("kubernetes", key, key, x509.BasicConstraints(True, None))


def write_credentials(folder):
    (signer, authority), key, accounts = new_authority(), new_key(), new_key()
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    (folder / "ca.crt").write_text(authority)
    (folder / "tls.crt").write_text(certificate("kube-apiserver", key, signer, names))
    write_key(folder / "tls.key", key)
    write_key(folder / "sa.key", accounts)
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    (folder / "sa.pub").write_bytes(accounts.public_key().public_bytes(PEM, form))


@contextmanager
def api_server(folder, **flags):
    """Keywords add or replace flags: `service_account_issuer=URL` is --service-account-issuer."""
    port, etcd_port = free_port(), free_port()
    etcd, peer = f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{free_port()}"
    server = ApiServer(
        f"https://127.0.0.1:{port}", folder, secrets.token_hex(), secrets.token_hex()
    )
    write_credentials(folder)
    (folder / "tokens.csv").write_text(
        f"{server.admin_token},admin,admin,system:masters\n{server.user_token},tester,tester\n"
    )
    flags = {
        "etcd_servers": etcd,
        "bind_address": "127.0.0.1",
        "advertise_address": "127.0.0.1",
        "secure_port": port,
        "endpoint_reconciler_type": "none",
        "service_cluster_ip_range": "10.96.0.0/24",
        "tls_cert_file": folder / "tls.crt",
        "tls_private_key_file": folder / "tls.key",
        "token_auth_file": folder / "tokens.csv",
        "authorization_mode": "RBAC",
        "watch_cache": "false",  # it needs progress reports, which an etcd before 3.4.31 lacks
        "disable_admission_plugins": "TaintNodesByCondition",  # no controller would lift its taint
        "service_account_issuer": server.url,
        "service_account_key_file": folder / "sa.pub",
        "service_account_signing_key_file": folder / "sa.key",
    } | flags
    with ExitStack() as running:

        def start(program, listens_on, *arguments):
            log = folder / f"{program}.log"
            running.enter_context(
                serving(BIN / program, *arguments, port=listens_on, env=environment(), log=log)
            )

        start(
            *("etcd", etcd_port, "--data-dir", folder / "etcd"),
            *("--listen-client-urls", etcd, "--advertise-client-urls", etcd),
            *("--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer),
            *("--initial-cluster", f"default={peer}"),
        )
        start("kube-apiserver", port, *(f"--{k.replace('_', '-')}={v}" for k, v in flags.items()))
        eventually(lambda: server.kubectl("get", "--raw", "/readyz"))
        yield server


def controllers(server):
    """Returns a context manager that runs the controllers of workloads."""
    port, config = free_port(), server.folder / "controllers.json"
    config.write_text(json.dumps(server.kubeconfig()))
    return serving(
        *(BIN / "kube-controller-manager", f"--kubeconfig={config}", "--leader-elect=false"),
        *("--bind-address=127.0.0.1", f"--secure-port={port}", f"--controllers={CONTROLLERS}"),
        *("--kube-api-qps=500", "--kube-api-burst=500"),
        port=port,
        env=environment(),
        log=server.folder / "kube-controller-manager.log",
    )


@contextmanager
def answering(answer, tls=None):
    """Serves a webhook, and yields its URL. `answer` turns a review into a reply; None fails."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            reply = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            body = json.dumps(reply).encode()
            self.send_response(200 if reply else 500)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
