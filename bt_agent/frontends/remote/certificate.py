"""Generate and store the self-signed TLS certificate of a server that was given none."""

import hashlib
import ipaddress
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from bt_agent.diagnostics import AgentError
from bt_agent.documents.atomic import write_atomically
from bt_agent.home import get_home_directory

VALIDITY = timedelta(days=825)  # The maximum that Apple's clients accept.
RENEWAL_MARGIN = timedelta(days=30)


@dataclass(frozen=True)
class Certificate:
    """`private_path` holds the key and the certificate; `public_path` holds only the certificate, for clients."""

    private_path: Path
    public_path: Path
    fingerprint: str


def ensure_certificate(host_names: Collection[str]) -> Certificate:
    """Return the stored certificate for `host_names`, generating one if it is missing or about to expire."""
    names = sorted(host_names)
    private_path = get_home_directory() / "tls" / f"{hashlib.sha256(repr(names).encode()).hexdigest()[:8]}.pem"
    public_path = private_path.with_suffix(".crt")
    try:
        if not private_path.exists() or not _is_current(_read_certificate(private_path)):
            private_path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(private_path, _generate_pem(names), mode=0o600)
        certificate = _read_certificate(private_path)
        write_atomically(public_path, certificate.public_bytes(Encoding.PEM))
    except (OSError, ValueError) as error:
        raise AgentError(
            f"Cannot use {private_path} as the TLS certificate for {', '.join(names)}: {error}. "
            "Delete the file or correct the host names, or pass --tls FILE."
        ) from None
    return Certificate(private_path, public_path, certificate.fingerprint(hashes.SHA256()).hex(":").upper())


def _read_certificate(path: Path) -> x509.Certificate:
    return x509.load_pem_x509_certificate(path.read_bytes())


def _is_current(certificate: x509.Certificate) -> bool:
    return certificate.not_valid_before_utc <= datetime.now(UTC) < certificate.not_valid_after_utc - RENEWAL_MARGIN


def _generate_pem(host_names: Collection[str]) -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "bt_agent")])
    valid_from = datetime.now(UTC) - timedelta(days=1)  # Allows for clock skew between client and server.
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(valid_from)
        .not_valid_after(valid_from + VALIDITY)
        .add_extension(x509.SubjectAlternativeName(map(_to_general_name, host_names)), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()) + certificate.public_bytes(Encoding.PEM)


def _to_general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())
