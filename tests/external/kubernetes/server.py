"""A real kube-apiserver and etcd on 127.0.0.1. There are no controllers and no nodes."""

import json
import secrets
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.external.deployed.support import TOOLS, environment, eventually, free_port, serving

BIN = TOOLS / "kubernetes/bin"
PEM = serialization.Encoding.PEM


@dataclass
class ApiServer:
    url: str
    folder: Path  # holds ca.crt, sa.key, sa.pub and the logs
    admin_token: str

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
    server = ApiServer(f"https://127.0.0.1:{port}", folder, secrets.token_hex())
    write_credentials(folder)
    (folder / "tokens.csv").write_text(f"{server.admin_token},admin,admin,system:masters\n")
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
