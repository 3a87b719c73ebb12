package amqp10.jms;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import amqp10.Node;
import amqp10.TlsNode;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** TLS, secure WebSocket and logins, on a node that has a user. */
class SecurityTest extends JmsCheck {
    private static final String USER = "jms.username=" + TlsNode.USER;
    private static final String PASSWORD = "jms.password=" + TlsNode.PASSWORD;

    private static TlsNode secured;

    @BeforeAll
    static void start(@TempDir Path folder) throws Exception {
        secured = TlsNode.start(folder);
    }

    @AfterAll
    static void stop() throws Exception {
        secured.node().stop();
    }

    @ParameterizedTest
    @ValueSource(strings = {"amqps", "amqpwss"})
    void aMessageOfMegabytesArrivesWhole(String scheme) throws Exception {
        Queue queue = queue();
        String large = String.join(" ", numbered(400_000));
        Session session = encrypted(scheme, USER, PASSWORD);
        session.createProducer(queue).send(session.createTextMessage(large));
        assertTrue(large.equals(text(next(session.createConsumer(queue)))), "the body changed");
    }

    @ParameterizedTest
    @ValueSource(strings = {"PLAIN", "SCRAM-SHA-1", "SCRAM-SHA-256", "SCRAM-SHA-512"})
    void onlyTheRightPasswordLogsIn(String mechanism) throws Exception {
        String only = "amqp.saslMechanisms=" + mechanism;
        assertIsTheUser(encrypted("amqps", only, USER, PASSWORD));
        assertThrows(JMSSecurityException.class, () -> encrypted("amqps", only, USER, "jms.password=wrong"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"amqps", "amqpwss"})
    void aCertificateLogsIn(String scheme) throws Exception {
        assertIsTheUser(encrypted(
                scheme,
                "transport.keyStoreLocation=" + secured.keyStore(),
                "transport.keyStorePassword=" + TlsNode.STORE_PASSWORD));
    }

    @Test
    void externalNeedsACertificate() {
        assertThrows(JMSSecurityException.class, () -> encrypted("amqps", "amqp.saslMechanisms=EXTERNAL"));
    }

    private static void assertIsTheUser(Session session) throws JMSException {
        Queue queue = queue();
        send(session, queue, "allowed");
        expect(session.createConsumer(queue), "allowed");
        assertThrows(JMSSecurityException.class, () -> session.createProducer(session.createQueue("payroll")));
    }

    private Session encrypted(String scheme, String... options) throws JMSException {
        List<String> all = new ArrayList<>(List.of(options));
        all.add("transport.trustStoreLocation=" + secured.trustStore());
        all.add("transport.trustStorePassword=" + TlsNode.STORE_PASSWORD);
        String url = scheme + "://" + Node.HOST + ":" + secured.tlsPort();
        return open(factory(url, all.toArray(String[]::new))).createSession();
    }
}
