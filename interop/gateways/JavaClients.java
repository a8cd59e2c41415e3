import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.filter.BinaryComparator;
import org.apache.hadoop.hbase.filter.FilterList;
import org.apache.hadoop.hbase.filter.FuzzyRowFilter;
import org.apache.hadoop.hbase.filter.ValueFilter;
import org.apache.hadoop.hbase.rest.client.Client;
import org.apache.hadoop.hbase.rest.client.Cluster;
import org.apache.hadoop.hbase.rest.client.RemoteAdmin;
import org.apache.hadoop.hbase.rest.client.RemoteHTable;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.Pair;

/** HBase's own clients of its gateways. The arguments are the addresses of REST and of Thrift 2. */
@SuppressWarnings("deprecation") // The REST client has only the older forms of some calls.
public final class JavaClients {
  private static final TableName TABLE = TableName.valueOf("java");
  private static final byte[] F = Bytes.toBytes("f");
  private static final byte[] Q = Bytes.toBytes("q");
  private static int passed;

  private JavaClients() {}

  public static void main(String[] arguments) throws IOException {
    Configuration conf = HBaseConfiguration.create();
    TableDescriptor descriptor = TableDescriptorBuilder.newBuilder(TABLE)
        .setColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(F).setMaxVersions(3).build()).build();

    Client client = new Client(new Cluster().add(arguments[0]));
    RemoteAdmin rest = new RemoteAdmin(client, conf);
    rest.createTable(new org.apache.hadoop.hbase.HTableDescriptor(descriptor));
    expect(true, rest.isTableAvailable("java"));
    expect(true, rest.getTableList().toString().contains("java"));
    expect("0.0.3", rest.getRestVersion().getRESTVersion());
    expect(true, rest.getClusterVersion().getVersion().startsWith("2.6"));
    expect(1, rest.getClusterStatus().getLiveNodes().size());
    try (Table table = new RemoteHTable(client, conf, "java")) {
      exercise(table);
      expect(3, table.getTableDescriptor().getColumnFamily(F).getMaxVersions());
    }
    rest.deleteTable("java");
    expect(false, rest.isTableAvailable("java"));

    conf.set("hbase.client.connection.impl", "org.apache.hadoop.hbase.thrift2.client.ThriftConnection");
    conf.set("hbase.thrift.server.name", arguments[1].split(":")[0]);
    conf.set("hbase.thrift.server.port", arguments[1].split(":")[1]);
    try (Connection thrift = ConnectionFactory.createConnection(conf); Admin admin = thrift.getAdmin(); Table table = thrift.getTable(TABLE)) {
      admin.createTable(descriptor);
      exercise(table);
      expect(3, admin.getDescriptor(TABLE).getColumnFamily(F).getMaxVersions());
      admin.disableTable(TABLE);
      admin.deleteTable(TABLE);
      expect(false, admin.tableExists(TABLE));
    }
    System.out.printf("%d passed, 0 failed%n", passed);
  }

  private static void exercise(Table table) throws IOException {
    byte[] row = Bytes.toBytes("a b&c");
    for (int time = 1; time <= 3; time++) {
      table.put(new Put(row).addColumn(F, Q, time, Bytes.toBytes("v" + time)));
    }
    List<Put> puts = new ArrayList<>();
    for (int number = 100; number < 400; number++) {
      puts.add(new Put(Bytes.toBytes("r" + number)).addColumn(F, Q, Bytes.toBytes("" + number)));
    }
    table.put(puts);
    expect("v3", values(table.get(new Get(row))));
    expect("v2 v1", values(table.get(new Get(row).addColumn(F, Q).setTimeRange(1, 3).readVersions(3))));
    expect("101 102", values(table.get(List.of(new Get(Bytes.toBytes("r101")), new Get(Bytes.toBytes("r102"))))));
    expect(false, table.exists(new Get(Bytes.toBytes("none"))));

    Scan range = new Scan().withStartRow(Bytes.toBytes("r2")).withStopRow(Bytes.toBytes("r3"));
    expect(100, scan(table, range).split(" ").length);
    FilterList filter = new FilterList(
        new FuzzyRowFilter(List.of(new Pair<>(Bytes.toBytes("r?55"), new byte[] {0, 1, 0, 0}))),
        new ValueFilter(CompareOperator.GREATER, new BinaryComparator(Bytes.toBytes("2"))));
    expect("255 355", scan(table, new Scan().setFilter(filter)));

    // The REST client adds the checked cell to the put that it is given.
    Put put = new Put(row).addColumn(F, Q, 4, Bytes.toBytes("v4"));
    expect(false, table.checkAndMutate(row, F).qualifier(Q).ifEquals(Bytes.toBytes("v2")).thenPut(new Put(put)));
    expect(true, table.checkAndMutate(row, F).qualifier(Q).ifEquals(Bytes.toBytes("v3")).thenPut(new Put(put)));
    expect(true, table.checkAndMutate(row, F).qualifier(Q).ifEquals(Bytes.toBytes("v4")).thenDelete(new Delete(row).addColumns(F, Q)));
    expect(false, values(table.get(new Get(row))).equals("v4"));
    table.delete(new Delete(row));
    table.delete(new Delete(Bytes.toBytes("r101")));
    expect("100 102", scan(table, new Scan().withStopRow(Bytes.toBytes("r103"))));
  }

  private static String scan(Table table, Scan scan) throws IOException {
    List<Result> results = new ArrayList<>();
    try (ResultScanner scanner = table.getScanner(scan)) {
      for (Result[] some; (some = scanner.next(30)) != null && some.length > 0; ) {
        results.addAll(List.of(some));
      }
    }
    return values(results.toArray(new Result[0]));
  }

  private static String values(Result... results) {
    List<String> values = new ArrayList<>();
    for (Result result : results) {
      for (Cell cell : result.rawCells()) {
        values.add(Bytes.toString(CellUtil.cloneValue(cell)));
      }
    }
    return String.join(" ", values);
  }

  private static void expect(Object expected, Object actual) {
    if (!expected.equals(actual)) {
      throw new AssertionError("expected " + expected + ", and got " + actual);
    }
    passed++;
  }
}
