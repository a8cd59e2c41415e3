import java.io.FileReader;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Append;
import org.apache.hadoop.hbase.client.AsyncConnection;
import org.apache.hadoop.hbase.client.CheckAndMutate;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.RowMutations;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.security.access.AccessControlClient;
import org.apache.hadoop.hbase.security.access.Permission;
import org.apache.hadoop.hbase.util.Bytes;

/** The stock client as a writer, a reader and a stranger. The arguments are the manual's two sets of settings. */
public final class MutualTls {
  private static final TableName TABLE = TableName.valueOf("notes");
  private static final byte[] FAMILY = Bytes.toBytes("d");
  private static final byte[] ROW = Bytes.toBytes("java");
  private static final String KEY_STORE = "hbase.rpc.tls.keystore.location";
  private static int passed;

  private MutualTls() {}

  private interface Action {
    void run() throws Throwable;
  }

  public static void main(String[] arguments) throws Throwable {
    Configuration direct = with(HBaseConfiguration.create(), arguments[0]);
    writeAndRead(direct);
    writeAndRead(with(direct, "hbase.rpc.tls.enabledProtocols", "TLSv1.2"));
    writeAndRead(with(with(direct, arguments[1]), "hbase.client.registry.impl", "org.apache.hadoop.hbase.client.ZKConnectionRegistry"));
    onlyRead(with(direct, KEY_STORE, "bob.pem"));
    grantAndRevoke(direct, with(direct, KEY_STORE, "cy.pem"));
    // The client would try for two minutes to find the server, whatever it is told.
    direct.setInt("hbase.client.retries.number", 1);
    refused("authentication is needed", () -> writeAndRead(with(direct, KEY_STORE, "")));
    refused("takes only TLS", () -> writeAndRead(with(direct, "hbase.client.netty.tls.enabled", "false")));
    System.out.printf("%d passed, 0 failed%n", passed);
    // A connection that was refused leaves threads behind.
    System.exit(0);
  }

  private static Configuration with(Configuration base, String file) throws IOException {
    Properties settings = new Properties();
    try (FileReader reader = new FileReader(file)) {
      settings.load(reader);
    }
    Configuration changed = new Configuration(base);
    settings.forEach((name, value) -> changed.set((String) name, (String) value));
    return changed;
  }

  private static Configuration with(Configuration base, String name, String value) {
    Configuration changed = new Configuration(base);
    changed.set(name, value);
    return changed;
  }

  private static void writeAndRead(Configuration configuration) throws Exception {
    byte[] value = new byte[3 << 20];
    Bytes.random(value);
    try (Connection connection = ConnectionFactory.createConnection(configuration); Table table = connection.getTable(TABLE)) {
      table.put(new Put(ROW).addColumn(FAMILY, FAMILY, value));
    }
    try (AsyncConnection connection = ConnectionFactory.createAsyncConnection(configuration).get()) {
      check(Arrays.equals(connection.getTable(TABLE).get(new Get(ROW)).get().value(), value), "the value came back changed");
    }
  }

  private static void onlyRead(Configuration configuration) throws Exception {
    try (Connection connection = ConnectionFactory.createConnection(configuration);
        Table table = connection.getTable(TABLE);
        Admin admin = connection.getAdmin()) {
      Put put = new Put(ROW).addColumn(FAMILY, ROW, ROW);
      for (Action write : List.<Action>of(
          () -> table.put(put),
          () -> table.put(List.of(put)),
          () -> table.batch(List.of(new Get(ROW), new Delete(ROW)), new Object[2]),
          () -> table.incrementColumnValue(ROW, FAMILY, ROW, 1),
          () -> table.append(new Append(ROW).addColumn(FAMILY, ROW, ROW)),
          () -> table.mutateRow(RowMutations.of(List.of(put))),
          () -> table.checkAndMutate(CheckAndMutate.newBuilder(ROW).ifNotExists(FAMILY, ROW).build(put)),
          () -> admin.disableTable(TABLE),
          () -> admin.majorCompact(TABLE),
          () -> admin.snapshot("taken", TABLE))) {
        refused("AccessDeniedException", write);
      }
      check(table.get(List.of(new Get(ROW), new Get(FAMILY)))[0].size() == 1, "a write got through");
      check(table.getScanner(new Scan()).next(9).length == 2, "the scan");
      check(admin.isTableAvailable(TABLE) && admin.getDescriptor(TABLE).hasColumnFamily(FAMILY), "the schema");
      check(admin.listSnapshots().isEmpty() && admin.getClusterMetrics().getRegionCount() > 0, "the cluster");
    }
  }

  private static void grantAndRevoke(Configuration owner, Configuration guest) throws Throwable {
    try (Connection ann = ConnectionFactory.createConnection(owner);
        Connection cy = ConnectionFactory.createConnection(guest);
        Admin admin = cy.getAdmin();
        Table table = cy.getTable(TABLE)) {
      check(admin.listTableNames().length == 0 && !admin.tableExists(TABLE), "the table shows");
      refused("TableNotFoundException", () -> table.get(new Get(ROW)));
      AccessControlClient.grant(ann, TABLE, "cy", null, null, Permission.Action.READ);
      check(AccessControlClient.isAuthorizationEnabled(ann), "the capabilities");
      check(AccessControlClient.getUserPermissions(ann, "notes").stream().anyMatch(it -> it.getUser().equals("cy")), "the list");
      check(table.get(new Get(ROW)).size() == 1, "the get");
      refused("AccessDeniedException", () -> table.delete(new Delete(ROW)));
      AccessControlClient.revoke(ann, TABLE, "cy", null, null);
      refused("TableNotFoundException", () -> table.get(new Get(ROW)));
    }
  }

  private static void refused(String why, Action action) {
    try {
      action.run();
    } catch (Throwable refusal) {
      Throwable cause = refusal;
      while (!cause.toString().contains(why) && cause.getCause() != null) {
        cause = cause.getCause();
      }
      check(cause.toString().contains(why), refusal.toString());
      return;
    }
    check(false, "it was accepted, and not refused with " + why);
  }

  private static void check(boolean holds, String what) {
    if (!holds) {
      throw new AssertionError(what);
    }
    passed++;
  }
}
