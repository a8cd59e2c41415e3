<project xmlns="http://maven.apache.org/POM/4.0.0">
  <!-- Names the jars of HBase's own shell, with the client that it was built for. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>rowhouse</groupId>
  <artifactId>interop-shell</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.hbase</groupId>
      <artifactId>hbase-shell</artifactId>
      <version>2.4.17</version>
    </dependency>
  </dependencies>
</project>
