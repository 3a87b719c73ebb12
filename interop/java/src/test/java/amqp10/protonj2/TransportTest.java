package amqp10.protonj2;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import amqp10.Node;
import amqp10.TlsNode;
import java.nio.file.Path;
import java.util.Random;
import java.util.UUID;
import org.apache.qpid.protonj2.client.Client;
import org.apache.qpid.protonj2.client.Connection;
import org.apache.qpid.protonj2.client.ConnectionOptions;
import org.apache.qpid.protonj2.client.Message;
import org.apache.qpid.protonj2.client.Tracker;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** ProtonJ2 over TLS and WebSocket. Proton's C core, which the Python checks use, has no WebSocket. */
class TransportTest {
    private static TlsNode secured;

    @BeforeAll
    static void start(@TempDir Path folder) throws Exception {
        secured = TlsNode.start(folder);
    }

    @AfterAll
    static void stop() throws Exception {
        secured.node().stop();
    }

    @ParameterizedTest(name = "TLS {0}, WebSocket {1}")
    @CsvSource({"true, false", "false, true", "true, true"})
    void aMessageOfMegabytesArrivesWhole(boolean tls, boolean webSocket) throws Exception {
        ConnectionOptions options = new ConnectionOptions().user(TlsNode.USER).password(TlsNode.PASSWORD);
        options.transportOptions().useWebSockets(webSocket);
        options.sslOptions()
                .sslEnabled(tls)
                .trustStoreLocation(secured.trustStore().toString())
                .trustStorePassword(TlsNode.STORE_PASSWORD);
        byte[] body = new byte[3_000_000];
        new Random(1).nextBytes(body);
        String queue = "q-" + UUID.randomUUID();
        try (Client client = Client.create()) {
            Connection connection = client.connect(Node.HOST, tls ? secured.tlsPort() : secured.node().port, options);
            Tracker sent = connection.openSender(queue).send(Message.create(body));
            assertTrue(sent.awaitSettlement(20, SECONDS).remoteState().isAccepted());
            assertArrayEquals(body, connection.openReceiver(queue).receive(20, SECONDS).<byte[]>message().body());
        }
    }
}
