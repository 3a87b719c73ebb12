package amqp10;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolutionException;
import org.junit.jupiter.api.extension.support.TypeBasedParameterResolver;

/** Fills a {@link Node} parameter with one node that lasts for the whole run. */
public final class SharedNode extends TypeBasedParameterResolver<Node> {
    @Override
    public Node resolveParameter(ParameterContext parameter, ExtensionContext context) {
        return context.getRoot()
                .getStore(ExtensionContext.Namespace.GLOBAL)
                .getOrComputeIfAbsent(Running.class, key -> Running.start(), Running.class)
                .node();
    }

    /** JUnit closes it after the last check. */
    private record Running(Node node, Path folder) implements AutoCloseable {
        static Running start() {
            try {
                Path folder = Files.createTempDirectory("amqp10");
                Node node = new Node(folder);
                node.start();
                return new Running(node, folder);
            } catch (IOException | InterruptedException cause) {
                throw new ParameterResolutionException("the shared node did not start", cause);
            }
        }

        @Override
        public void close() throws IOException {
            try {
                node.stop();
            } catch (InterruptedException interrupted) {
                Thread.currentThread().interrupt();
            }
            try (Stream<Path> paths = Files.walk(folder)) {
                for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
                    Files.delete(path);
                }
            }
        }
    }
}
