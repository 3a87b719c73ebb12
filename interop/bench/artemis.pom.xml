<?xml version="1.0" encoding="UTF-8"?>
<!-- What scripts/setup-artemis.sh fetches. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>amqp10</groupId>
  <artifactId>bench-artemis</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <server.version>2.57.0</server.version>
    <!-- Only for what the server's jars lack: `artemis create`, the libaio binding and a logger. -->
    <archive.version>2.40.0</archive.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.artemis</groupId>
      <artifactId>artemis-server</artifactId>
      <version>${server.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.artemis</groupId>
      <artifactId>artemis-amqp-protocol</artifactId>
      <version>${server.version}</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
        <configuration>
          <artifactItems>
            <artifactItem>
              <groupId>org.apache.activemq</groupId>
              <artifactId>apache-artemis</artifactId>
              <version>${archive.version}</version>
              <type>tar.gz</type>
              <classifier>bin</classifier>
              <destFileName>archive.tar.gz</destFileName>
            </artifactItem>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
