"""A node with a TLS listener beside its plain one, and certificates made for the occasion."""

import subprocess
from pathlib import Path

from harness import HOST, Node, free_port

KEY_PAIR = 'certificate = "node.pem", key = "node.key"'


def make_certificates(folder: Path) -> Path:
    """Returns `folder`. certificates.sh lists the files."""
    script = Path(__file__).with_name("certificates.sh")
    subprocess.run([script, folder], check=True, capture_output=True)
    return folder


class TlsNode(Node):
    """`tls_port` and `http_port` speak TLS. `settings` opens the configuration file."""

    def __init__(self, folder: Path, settings: str = "") -> None:
        config = folder / "amqp10.toml"
        super().__init__(make_certificates(folder), "--config", config)
        self.ca = folder / "ca.pem"
        self.tls_port = free_port()
        config.write_text(f"""{settings}
            [[listener]]
            address = "{HOST}:{self.tls_port}"
            tls = {{ {KEY_PAIR}, client_ca = "ca.pem" }}
            [http]
            tls = {{ {KEY_PAIR} }}
        """)
