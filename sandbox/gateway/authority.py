"""The certificate authority that lets the gateway see HTTPS requests. Each process makes its own."""

import ipaddress
import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

PEM = serialization.Encoding.PEM
ISSUER = x509.Name.from_rfc4514_string("CN=Greenbump gateway")


class Authority:
    def __init__(self) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._server_key = ec.generate_private_key(ec.SECP256R1())
        signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        self.certificate = self._issue(
            ISSUER, self._key, [(x509.BasicConstraints(True, 0), True), (signs_certificates, True)]
        )
        self.context_for = lru_cache(maxsize=256)(self._context_for)

    def _context_for(self, host: str) -> ssl.SSLContext:
        try:
            # Through a proxy, npm checks the certificate of a bare address against "localhost".
            names = [x509.IPAddress(ipaddress.ip_address(host)), x509.DNSName("localhost")]
        except ValueError:
            names = [x509.DNSName(host)]
        extensions: list[tuple[x509.ExtensionType, bool]] = [
            (x509.SubjectAlternativeName(names), False),
            (x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False),
        ]
        chain = self._issue(x509.Name.from_rfc4514_string("O=Greenbump"), self._server_key, extensions)
        key = self._server_key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.TemporaryFile(buffering=0) as nameless:  # The ssl module loads keys only by path.
            nameless.write(chain + key)
            context.load_cert_chain(f"/proc/self/fd/{nameless.fileno()}")
        return context

    def _issue(
        self,
        subject: x509.Name,
        key: ec.EllipticCurvePrivateKey,
        extensions: list[tuple[x509.ExtensionType, bool]],
    ) -> bytes:
        now = datetime.now(UTC)
        builder = (
            x509.CertificateBuilder(ISSUER, subject, key.public_key(), x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + timedelta(days=3650))
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), False)
        )
        for extension, critical in extensions:
            builder = builder.add_extension(extension, critical)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(PEM)
