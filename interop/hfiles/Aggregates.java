import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.client.coprocessor.AggregationClient;
import org.apache.hadoop.hbase.client.coprocessor.AsyncAggregationClient;
import org.apache.hadoop.hbase.client.coprocessor.BigDecimalColumnInterpreter;
import org.apache.hadoop.hbase.client.coprocessor.DoubleColumnInterpreter;
import org.apache.hadoop.hbase.client.coprocessor.LongColumnInterpreter;
import org.apache.hadoop.hbase.coprocessor.AggregateImplementation;
import org.apache.hadoop.hbase.coprocessor.ColumnInterpreter;
import org.apache.hadoop.hbase.filter.PrefixFilter;
import org.apache.hadoop.hbase.util.Bytes;

/** AggregationClient. With an argument, also what Rowhouse gets right and HBase does not. */
public final class Aggregates {
  private static final TableName TABLE = TableName.valueOf("aggregates");
  private static final byte[] F = Steps.bytes("f");

  private static AggregationClient client;

  private Aggregates() {}

  private interface Call {
    Object run() throws Throwable;
  }

  public static void main(String[] arguments) throws Exception {
    Connection connection = ConnectionFactory.createConnection();
    connection.getAdmin().createTable(TableDescriptorBuilder.newBuilder(TABLE).setColumnFamily(ColumnFamilyDescriptorBuilder.of(F))
        .setCoprocessor(AggregateImplementation.class.getName()).build(), new byte[][] {Steps.bytes("r3"), Steps.bytes("r6")});
    List<Put> puts = new ArrayList<>();
    for (int n = 0; n < 9; n++) {
      puts.add(new Put(Steps.bytes("r" + n)).addColumn(F, Steps.bytes("long"), Bytes.toBytes(n - 2L))
          .addColumn(F, Steps.bytes("double"), Bytes.toBytes(n / 2.0))
          .addColumn(F, Steps.bytes("decimal"), Bytes.toBytes(new BigDecimal(n + ".125")))
          .addColumn(F, Steps.bytes("weight"), Bytes.toBytes(n == 1 ? 100L : 1L))
          .addColumn(F, Steps.bytes("huge"), Bytes.toBytes(Long.MAX_VALUE)));
    }
    puts.add(new Put(Steps.bytes("r0x")).addColumn(F, Steps.bytes("text"), Steps.bytes("no number")));
    connection.getTable(TABLE).put(puts);
    client = new AggregationClient(HBaseConfiguration.create());
    LongColumnInterpreter longs = new LongColumnInterpreter();

    // The client finds a median from the regions' sums, and often a wrong one, on either server.
    all("long", longs, "[-2, 6, 18, 2.0, 2.582, 3]");
    all("double", new DoubleColumnInterpreter(), "[0.0, 4.0, 18.0, 2.0, 1.291, 1.5]");
    all("decimal", new BigDecimalColumnInterpreter(), "[0.12, 8.12, 37.08, 4.12, 2.581, null]");
    expect("rows", 10, () -> client.rowCount(TABLE, longs, new Scan()));
    expect("rows of a range", 4, () -> client.rowCount(TABLE, longs, new Scan().withStartRow(Steps.bytes("r1")).withStopRow(Steps.bytes("r5"))));
    expect("rows of a column's family", 10, () -> client.rowCount(TABLE, longs, column("long")));
    expect("a filter", 5, () -> client.sum(TABLE, longs, column("long").setFilter(new PrefixFilter(Steps.bytes("r7")))));
    expect("no numbers", null, () -> client.max(TABLE, longs, column("text")));
    expect("asynchronous", 18, () -> AsyncAggregationClient.sum(ConnectionFactory.createAsyncConnection().get().getTable(TABLE), longs, column("long")).get());
    if (arguments.length > 0) {
      connection.getTable(TABLE).put(new Put(Steps.bytes("s")).addColumn(F, Steps.bytes("text"), Steps.bytes("no number")));
      expect("a mean where the last row has no value", 2.0, () -> client.avg(TABLE, longs, column("long")));
      expect("a weighted median", -2, () -> client.median(TABLE, longs, column("long").addColumn(F, Steps.bytes("weight"))));
      Steps.refused("a sum that wraps", "does not fit a long", () -> unchecked(() -> client.sum(TABLE, longs, column("huge"))).call());
    }
    Steps.finish();
  }

  private static Scan column(String name) {
    return new Scan().addColumn(F, Steps.bytes(name));
  }

  private static void all(String name, ColumnInterpreter<?, ?, ?, ?, ?> how, String expected) {
    expect(name, expected, () -> Arrays.asList(client.min(TABLE, how, column(name)), client.max(TABLE, how, column(name)),
        client.sum(TABLE, how, column(name)), rounded(client.avg(TABLE, how, column(name))),
        rounded(client.std(TABLE, how, column(name))), client.median(TABLE, how, column(name))));
  }

  private static double rounded(double number) {
    return Math.round(number * 1000) / 1000.0;
  }

  private static void expect(String name, Object expected, Call call) {
    Steps.expect(name, expected, unchecked(call));
  }

  private static Callable<Object> unchecked(Call call) {
    return () -> {
      try {
        return call.run();
      } catch (Throwable e) {
        throw new Exception(e);
      }
    };
  }
}
