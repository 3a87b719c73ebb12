package amqp10;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;

/** A running node with a TLS listener beside its plain one. Its user may use the queues named {@code q-*}. */
public record TlsNode(Node node, int tlsPort, Path trustStore, Path keyStore) {
    public static final String USER = "billing";
    public static final String PASSWORD = "correct-horse";
    public static final String STORE_PASSWORD = "secret";

    public static TlsNode start(Path folder) throws Exception {
        makeCertificates(folder);
        Path config = folder.resolve("amqp10.toml");
        Node node;
        int tlsPort;
        try (ServerSocket reserved = Node.listen()) {
            tlsPort = reserved.getLocalPort();
            node = new Node(folder, "--config", config.toString());
        }
        Files.writeString(config, """
                [[listener]]
                address = "%s:%d"
                tls = { certificate = "node.pem", key = "node.key", client_ca = "ca.pem" }
                [[user]]
                name = "%s"
                password = "%s"
                send = ["q-*"]
                receive = ["q-*"]
                """.formatted(Node.HOST, tlsPort, USER, PASSWORD));
        Path trustStore = makeTrustStore(folder);
        node.start();
        return new TlsNode(node, tlsPort, trustStore, folder.resolve("client.p12"));
    }

    private static void makeCertificates(Path folder) throws IOException, InterruptedException {
        Process script = new ProcessBuilder("../certificates.sh", folder.toString()).redirectErrorStream(true).start();
        String output = new String(script.getInputStream().readAllBytes());
        if (script.waitFor() != 0) {
            throw new IOException("no certificates were made:\n" + output);
        }
    }

    /** Java trusts only entries with a mark of its own, which OpenSSL 3.0 cannot write. */
    private static Path makeTrustStore(Path folder) throws IOException, GeneralSecurityException {
        KeyStore store = KeyStore.getInstance("PKCS12");
        store.load(null, null);
        Path file = folder.resolve("trust.p12");
        try (InputStream ca = Files.newInputStream(folder.resolve("ca.pem"));
                OutputStream out = Files.newOutputStream(file)) {
            store.setCertificateEntry("ca", CertificateFactory.getInstance("X.509").generateCertificate(ca));
            store.store(out, STORE_PASSWORD.toCharArray());
        }
        return file;
    }
}
