package amqp10.jms;

import amqp10.Node;
import java.io.IOException;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** Carries one TCP connection to the node, so that a check can cut it without an AMQP close. */
final class Relay {
    private final ServerSocket listener = Node.listen();
    private final List<Socket> sockets = new CopyOnWriteArrayList<>();

    private interface Work {
        void run() throws IOException;
    }

    Relay(Node node) throws IOException {
        inBackground(() -> {
            Socket client = listener.accept();
            Socket server = new Socket(Node.HOST, node.port);
            sockets.addAll(List.of(client, server));
            inBackground(() -> client.getInputStream().transferTo(server.getOutputStream()));
            server.getInputStream().transferTo(client.getOutputStream());
        });
    }

    String url() {
        return "amqp://" + Node.HOST + ":" + listener.getLocalPort();
    }

    void cut() throws IOException {
        listener.close();
        for (Socket socket : sockets) {
            socket.close();
        }
    }

    private static void inBackground(Work work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (IOException cut) {
                // Cutting the sockets is how these threads end.
            }
        });
        thread.setDaemon(true);
        thread.start();
    }
}
