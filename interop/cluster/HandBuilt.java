import java.io.IOException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.apache.hadoop.hbase.RegionMetrics;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Builds a table as a program that knows nothing of Rowhouse would, and has Rowhouse query it. The
 * arguments are the command up to the SQL.
 */
public final class HandBuilt {
  private static final TableName TABLE = TableName.valueOf("events");
  private static final byte[] FAMILY = Bytes.toBytes("cf");

  private record Event(String user, Instant time, int amount, String label) {
    String line() {
      return user + "," + time + "," + amount + "," + (label == null ? "" : label);
    }
  }

  private HandBuilt() {}

  public static void main(String[] command) throws Exception {
    Random random = new Random(1);
    List<Event> events = new ArrayList<>();
    // Newest first. The names are long enough for their hash codes to be negative too.
    for (int i = 0; i < 5000; i++) {
      Instant time = Instant.parse("2024-05-01T00:00:00Z").minusSeconds(61L * i);
      String user = List.of("customer-", "客户-").get(i % 2) + random.nextInt(40);
      events.add(new Event(user, time, random.nextInt(200) - 100, i % 7 == 0 ? null : "l" + i % 5));
    }
    try (Connection connection = ConnectionFactory.createConnection(); Admin admin = connection.getAdmin()) {
      write(connection, events);
      String before = state(admin);
      expect(command, "", events, events.size());
      expect(command, "WHERE label = 'l3' AND amount < 0",
          events.stream().filter(e -> "l3".equals(e.label) && e.amount < 0).toList(), events.size());
      for (String user : List.of("customer-1", "customer-17", "客户-3")) {
        List<Event> own = events.stream().filter(e -> e.user.equals(user)).toList();
        expect(command, "WHERE user = '" + user + "'", own, 300);
        Instant middle = own.get(9).time;
        expect(command, "WHERE user = '" + user + "' AND time >= '" + middle + "'", own.subList(0, 10), 10);
      }
      if (!state(admin).equals(before)) {
        throw new AssertionError("it was " + before + ", and is " + state(admin));
      }
    }
    System.out.println("8 queries gave the right rows, and the table is as it was");
  }

  private static void write(Connection connection, List<Event> events) throws IOException {
    var descriptor = TableDescriptorBuilder.newBuilder(TABLE).setColumnFamily(ColumnFamilyDescriptorBuilder.of(FAMILY));
    try (Admin admin = connection.getAdmin(); Table table = connection.getTable(TABLE)) {
      admin.createTable(descriptor.build(), new byte[][] {{4}, {8}, {12}});
      List<Put> puts = new ArrayList<>();
      for (Event event : events) {
        byte[] salt = {(byte) (Math.abs(event.user.hashCode()) % 16)};
        Put put = new Put(Bytes.add(salt, Bytes.toBytes(event.user), Bytes.toBytes(Long.MAX_VALUE - event.time.toEpochMilli())));
        put.addColumn(FAMILY, Bytes.toBytes("amt"), Bytes.toBytes(event.amount));
        puts.add(event.label == null ? put : put.addColumn(FAMILY, Bytes.toBytes("l"), Bytes.toBytes(event.label)));
      }
      table.put(puts);
    }
  }

  /** Every table's descriptor, and this one's count of writes. */
  private static String state(Admin admin) throws IOException {
    long writes = 0;
    for (ServerName server : admin.getRegionServers()) {
      writes += admin.getRegionMetrics(server, TABLE).stream().mapToLong(RegionMetrics::getWriteRequestCount).sum();
    }
    return admin.listTableDescriptors() + " after " + writes + " writes";
  }

  private static void expect(String[] command, String where, List<Event> events, int mostRead) throws Exception {
    List<String> arguments = new ArrayList<>(List.of(command));
    arguments.addAll(List.of("--format=csv", "--stats", "SELECT * FROM events " + where + " ORDER BY time DESC"));
    Process process = new ProcessBuilder(arguments).start();
    List<String> lines = Bytes.toString(process.getInputStream().readAllBytes()).lines().skip(1).toList();
    String stats = Bytes.toString(process.getErrorStream().readAllBytes());
    if (process.waitFor() != 0 || events.isEmpty() || !lines.equals(events.stream().map(Event::line).toList())) {
      throw new AssertionError(where + " gave " + lines.size() + " rows, not these " + events.size() + ": " + stats);
    }
    if (Integer.parseInt(stats.replaceAll("(?s).*rows_read=(\\d+).*", "$1")) > mostRead) {
      throw new AssertionError(where + " read too much: " + stats);
    }
  }
}
