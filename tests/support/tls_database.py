"""A PostgreSQL on a loopback port that takes only TLS and a password, with a throwaway certificate authority."""

import os
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from types import SimpleNamespace
from urllib.parse import quote

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.hosting import own_cluster
from tests.support.processes import free_port, query, scratch_dir

PASSWORD = "hunter2/@?#% +"
PEM = serialization.Encoding.PEM


def _certificate(name, extension, issuer=None):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    issuer_name, issuer_key = (issuer[0].subject, issuer[1]) if issuer else (subject, key)
    builder = x509.CertificateBuilder(
        issuer_name, subject, key.public_key(), x509.random_serial_number(), now - timedelta(1), now + timedelta(1)
    )
    return builder.add_extension(extension, critical=False).sign(issuer_key, hashes.SHA256()), key


def _authority(path):
    authority = _certificate(path.stem, x509.BasicConstraints(ca=True, path_length=None))
    path.write_bytes(authority[0].public_bytes(PEM))
    return authority


@contextmanager
def tls_database():
    """Its certificate names 127.0.0.1 alone, so `localhost` is a wrong name for it."""
    port, ca, other_ca = free_port(), scratch_dir() / "ca.pem", scratch_dir() / "other.pem"
    _authority(other_ca)
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    certificate, key = _certificate("database", names, _authority(ca))
    files = {
        "server.crt": certificate.public_bytes(PEM),
        "server.key": key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        "pg_hba.conf": b"local all all trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n",
    }
    with own_cluster(port=str(port)) as cluster:
        query(cluster.url(), f"CREATE ROLE owner LOGIN CREATEROLE PASSWORD '{PASSWORD}'")
        query(cluster.url(), "CREATE DATABASE evals OWNER owner")
        cluster.stop()
        for name, content in files.items():
            (path := cluster.directory / name).write_bytes(content)
            path.chmod(0o600)
            os.chown(path, cluster.directory.stat().st_uid, -1)
        cluster.settings |= {"ssl": "on", "listen_addresses": "127.0.0.1"}
        cluster.start()

        def url(parameters, host="127.0.0.1", password=PASSWORD):
            given = parameters.format(ca=ca, other_ca=other_ca)
            return f"postgres://owner:{quote(password, safe='')}@{host}:{port}/evals?{given}"

        yield SimpleNamespace(url=url, ca=ca, other_ca=other_ca, cluster=cluster)
