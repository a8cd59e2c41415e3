import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.AsyncConnection;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.filter.FilterBase;
import org.apache.hadoop.hbase.replication.ReplicationPeerConfig;
import org.apache.hadoop.hbase.util.Bytes;

/** Each way of finding the server and of sending cells, and what it refuses. The argument is its RPC address. */
public final class Connections {
  private static final TableName TABLE = TableName.valueOf("connections");
  private static final byte[] FAMILY = Bytes.toBytes("f");
  private static final int ROWS = 300;
  private static int passed;

  private Connections() {}

  private interface Action {
    void run() throws IOException;
  }

  /** A filter that only a JVM could run. */
  public static final class CustomFilter extends FilterBase {}

  public static void main(String[] arguments) throws Exception {
    try (Connection connection = ConnectionFactory.createConnection(); Admin admin = connection.getAdmin()) {
      admin.createTable(table(TABLE).build(), new byte[][] {Bytes.toBytes(ROWS / 2)});
      refused("CustomFilter", () -> connection.getTable(TABLE).get(new Get(FAMILY).setFilter(new CustomFilter())));
      refused("com.example.Observer", () -> admin.createTable(table(TableName.valueOf("observed")).setCoprocessor("com.example.Observer").build()));
      refused("AddReplicationPeer", () -> admin.addReplicationPeer("1", ReplicationPeerConfig.newBuilder().setClusterKey("localhost:1:/x").build()));
    }
    String registry = "hbase.client.registry.impl=org.apache.hadoop.hbase.client.";
    String compressor = "hbase.client.rpc.compressor=org.apache.hadoop.io.compress.";
    String noZooKeeper = "hbase.zookeeper.property.clientPort=1";
    writeAndRead(registry + "RpcConnectionRegistry", "hbase.client.bootstrap.servers=" + arguments[0], noZooKeeper);
    writeAndRead(registry + "MasterRegistry", "hbase.masters=" + arguments[0], noZooKeeper);
    writeAndRead("hbase.rpc.client.impl=org.apache.hadoop.hbase.ipc.BlockingRpcClient");
    writeAndRead("hbase.client.rpc.codec=", "hbase.client.default.rpc.codec=");
    for (String codec : List.of("GzipCodec", "DefaultCodec", "SnappyCodec")) {
      writeAndRead(compressor + codec);
    }
    ttlComesAsTag();
    timestampsFollowTheCalls();
    smallAsynchronousScansEnd();
    System.out.printf("%d passed, 0 failed%n", passed);
  }

  private static TableDescriptorBuilder table(TableName name) {
    return TableDescriptorBuilder.newBuilder(name).setColumnFamily(ColumnFamilyDescriptorBuilder.of(FAMILY));
  }

  private static void refused(String name, Action action) {
    try {
      action.run();
    } catch (IOException refusal) {
      check(refusal.getMessage().matches("(?s).*does not support.*" + name + ".*"), refusal.toString());
      return;
    }
    check(false, name + " was accepted");
  }

  /** Writes with the blocking client and reads with the asynchronous one. */
  private static void writeAndRead(String... settings) throws Exception {
    Configuration configuration = HBaseConfiguration.create();
    for (String setting : settings) {
      configuration.set(setting.split("=", 2)[0], setting.split("=", 2)[1]);
    }
    byte[] value = Bytes.toBytes(settings[0].repeat(20));
    List<Put> puts = new ArrayList<>();
    for (int row = 0; row < ROWS; row++) {
      puts.add(new Put(Bytes.toBytes(row)).addColumn(FAMILY, FAMILY, value));
    }
    try (Connection connection = ConnectionFactory.createConnection(configuration); Table table = connection.getTable(TABLE)) {
      table.put(puts);
    }
    try (AsyncConnection connection = ConnectionFactory.createAsyncConnection(configuration).get()) {
      List<Result> rows = connection.getTable(TABLE).scanAll(new Scan()).get();
      boolean isListed = connection.getAdmin().listTableNames().get().contains(TABLE);
      check(isListed && rows.size() == ROWS && rows.stream().allMatch(row -> Arrays.equals(row.value(), value)), settings[0]);
    }
  }

  private static void timestampsFollowTheCalls() throws IOException {
    try (Connection connection = ConnectionFactory.createConnection(); Table table = connection.getTable(TABLE)) {
      List<Put> puts = new ArrayList<>();
      for (int row = 0; row < 5000; row++) {
        puts.add(new Put(Bytes.toBytes("batch" + row)).addColumn(FAMILY, FAMILY, FAMILY));
      }
      table.put(puts);
      var timestamps = new java.util.HashSet<Long>();
      table.getScanner(new Scan().withStartRow(Bytes.toBytes("batch"))).forEach(row -> timestamps.add(row.rawCells()[0].getTimestamp()));
      check(timestamps.size() == 1, "one batch got the timestamps " + timestamps);

      boolean isSeen = true;
      for (Put put : puts.subList(0, 500)) {
        table.delete(new org.apache.hadoop.hbase.client.Delete(put.getRow()));
        table.put(put);
        isSeen &= table.exists(new Get(put.getRow()));
      }
      check(isSeen, "a delete hid the put after it");
    }
  }

  private static void ttlComesAsTag() throws IOException {
    Configuration configuration = HBaseConfiguration.create();
    configuration.set("hbase.client.rpc.codec", "org.apache.hadoop.hbase.codec.KeyValueCodecWithTags");
    try (Connection connection = ConnectionFactory.createConnection(configuration); Table table = connection.getTable(TABLE)) {
      table.put(new Put(Bytes.toBytes(0)).addColumn(FAMILY, FAMILY, FAMILY).setTTL(3_600_000));
      var cell = (org.apache.hadoop.hbase.RawCell) table.get(new Get(Bytes.toBytes(0))).rawCells()[0];
      check(org.apache.hadoop.hbase.Tag.getValueAsLong(cell.getTag((byte) 8).get()) == 3_600_000, "the TTL's tag");
    }
  }

  /** Each row fills the scanner's cache, which it must survive at a region's border. */
  private static void smallAsynchronousScansEnd() throws Exception {
    try (AsyncConnection connection = ConnectionFactory.createAsyncConnection().get()) {
      int rows = 0;
      for (int round = 0; round < 200; round++) {
        Scan scan = new Scan().withStartRow(Bytes.toBytes(ROWS / 2 - 1)).withStopRow(Bytes.toBytes(ROWS / 2 + 2));
        try (var scanner = connection.getTable(TABLE).getScanner(scan.setMaxResultSize(1))) {
          while (scanner.next() != null) {
            rows++;
          }
        }
      }
      check(rows == 600, rows + " rows in small replies");
    }
  }

  private static void check(boolean holds, String what) {
    if (!holds) {
      throw new AssertionError(what);
    }
    passed++;
  }
}
