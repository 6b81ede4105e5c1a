"""A certificate authority for one cluster, with a certificate for its servers and one for a client."""

import datetime
import ipaddress
import ssl
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from network import HOST


def issue(folder, name, issuer, extension):
    """Writes NAME.pem and NAME.key. Without an issuer the certificate signs itself."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    issuer_name, issuer_key = issuer or (subject, key)
    now, day = datetime.datetime.utcnow(), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(issuer_name, subject, key.public_key(), x509.random_serial_number(),
                                      now - day, now + day)
    certificate = builder.add_extension(extension, critical=False).sign(issuer_key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    Path(folder, name + ".pem").write_bytes(certificate.public_bytes(pem))
    Path(folder, name + ".key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    return subject, key


def issue_all(folder):
    authority = issue(folder, "ca", None, x509.BasicConstraints(ca=True, path_length=None))
    for name in "server", "client":
        issue(folder, name, authority, x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(HOST))]))


def server_context(folder, mutual, protocol):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(Path(folder, "server.pem"), Path(folder, "server.key"))
    context.set_alpn_protocols([protocol])
    if mutual:
        context.load_verify_locations(Path(folder, "ca.pem"))
        context.verify_mode = ssl.CERT_REQUIRED
    return context
