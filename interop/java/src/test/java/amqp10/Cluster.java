package amqp10;

import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.Callable;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Three nodes that form a cluster on loopback. */
public final class Cluster {
    private static final List<String> NAMES = List.of("a", "b", "c");
    private static final Pattern LEADING = Pattern.compile("leading the cluster, in term (\\d+)");
    /** A new cluster serves once a majority votes. It survives a loss only once all do. */
    private static final String ALL_VOTE = "the voters become {\"a\", \"b\", \"c\"}";
    private static final int PATIENCE_S = 30;

    private final List<Node> members = new ArrayList<>();

    public Cluster(Path folder) throws IOException {
        List<ServerSocket> reserved = new ArrayList<>();
        StringJoiner addresses = new StringJoiner(", ");
        for (String name : NAMES) {
            ServerSocket port = Node.listen();
            reserved.add(port);
            addresses.add("%s = \"%s:%d\"".formatted(name, Node.HOST, port.getLocalPort()));
        }
        for (String name : NAMES) {
            Path config = Files.createDirectories(folder.resolve(name)).resolve("amqp10.toml");
            Files.writeString(config, """
                    [cluster]
                    name = "%s"
                    secret = "the secret that these members share"
                    members = { %s }
                    """.formatted(name, addresses));
            members.add(new Node(config.getParent(), "--config", config.toString()));
        }
        for (ServerSocket port : reserved) {
            port.close();
        }
    }

    /** Returns once the cluster can lose any member. */
    public void start() throws Exception {
        for (Node member : members) {
            member.start();
        }
        for (Node member : members) {
            await("a member to be ready", () -> isReady(member));
        }
        await("all to vote", () -> logs().contains(ALL_VOTE));
    }

    /** The member that led last. */
    public Node leader() throws IOException {
        Node leader = null;
        long lastTerm = -1;
        for (Node member : members) {
            for (Matcher line = LEADING.matcher(member.log()); line.find(); ) {
                long term = Long.parseLong(line.group(1));
                if (term > lastTerm) {
                    lastTerm = term;
                    leader = member;
                }
            }
        }
        if (leader == null) {
            throw new AssertionError("no member has led:\n" + logs());
        }
        return leader;
    }

    public Node follower() throws IOException {
        return members.get((members.indexOf(leader()) + 1) % members.size());
    }

    public void kill() throws InterruptedException {
        for (Node member : members) {
            if (member.isAlive()) {
                member.kill();
            }
        }
    }

    private void await(String what, Callable<Boolean> condition) throws Exception {
        Instant deadline = Instant.now().plusSeconds(PATIENCE_S);
        while (!condition.call()) {
            if (Instant.now().isAfter(deadline)) {
                throw new AssertionError("timed out waiting for " + what + ":\n" + logs());
            }
            Thread.sleep(20);
        }
    }

    private static boolean isReady(Node member) throws IOException {
        URI uri = URI.create("http://" + Node.HOST + ":" + member.httpPort + "/readyz");
        HttpURLConnection request = (HttpURLConnection) uri.toURL().openConnection(Proxy.NO_PROXY);
        try {
            return request.getResponseCode() == HttpURLConnection.HTTP_OK;
        } catch (IOException notYet) {
            return false;
        } finally {
            request.disconnect();
        }
    }

    private String logs() throws IOException {
        StringJoiner logs = new StringJoiner("\n---\n");
        for (Node member : members) {
            logs.add(member.log());
        }
        return logs.toString();
    }
}
