<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.podreduce</groupId>
  <artifactId>older-hadoop</artifactId>
  <version>1</version>

  <!-- The release is given as -Dhadoop=VERSION. -->
  <dependencies>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-common</artifactId>
      <version>${hadoop}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-client</artifactId>
      <version>${hadoop}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-hdfs</artifactId>
      <version>${hadoop}</version>
    </dependency>
    <!-- For the web resources that the NameNode and the datanodes load at start. -->
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-hdfs</artifactId>
      <version>${hadoop}</version>
      <classifier>tests</classifier>
    </dependency>
    <!-- For Hadoop 2.7, Maven would choose an older one than its web server needs. -->
    <dependency>
      <groupId>org.apache.httpcomponents</groupId>
      <artifactId>httpclient</artifactId>
      <version>4.5.13</version>
    </dependency>
  </dependencies>

  <profiles>
    <profile>
      <id>router</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.hadoop</groupId>
          <artifactId>hadoop-hdfs-rbf</artifactId>
          <version>${hadoop}</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
