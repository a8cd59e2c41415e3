<project xmlns="http://maven.apache.org/POM/4.0.0">
  <!-- One artifact of one version of HBase, which `run` names. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>rowhouse</groupId>
  <artifactId>clients</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.hbase</groupId>
      <artifactId>${hbase.artifact}</artifactId>
      <version>${hbase.version}</version>
      <exclusions>
        <exclusion><groupId>jdk.tools</groupId><artifactId>jdk.tools</artifactId></exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
