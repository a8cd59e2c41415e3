import java.util.concurrent.TimeUnit;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.quotas.QuotaSettingsFactory;
import org.apache.hadoop.hbase.quotas.ThrottleType;
import org.apache.hadoop.hbase.security.access.AccessControlClient;
import org.apache.hadoop.hbase.security.access.Permission.Action;

/**
 * As HBase's own user, gives `writer` and `reader` their rights, and the namespace `throttled` a quota. Its table `own`
 * has a grant and a quota of its own.
 */
public final class Grants {
  private Grants() {}

  public static void main(String[] arguments) throws Throwable {
    try (Connection connection = ConnectionFactory.createConnection(); Admin admin = connection.getAdmin()) {
      while (!admin.tableExists(AccessControlClient.ACL_TABLE_NAME) || !admin.isTableAvailable(AccessControlClient.ACL_TABLE_NAME)) {
        Thread.sleep(100);
      }
      AccessControlClient.grant(connection, "writer", Action.values());
      AccessControlClient.grant(connection, "default", "reader", Action.READ);
      admin.createNamespace(NamespaceDescriptor.create("throttled").build());
      admin.setQuota(QuotaSettingsFactory.throttleNamespace("throttled", ThrottleType.WRITE_NUMBER, 500, TimeUnit.SECONDS));
      TableName own = TableName.valueOf("throttled:own");
      admin.createTable(TableDescriptorBuilder.newBuilder(own).setColumnFamily(ColumnFamilyDescriptorBuilder.of("d")).build());
      AccessControlClient.grant(connection, own, "reader", null, null, Action.READ);
      admin.setQuota(QuotaSettingsFactory.throttleTable(own, ThrottleType.READ_NUMBER, 12345, TimeUnit.SECONDS));
    }
  }
}
