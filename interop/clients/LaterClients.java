import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.Size;
import org.apache.hadoop.hbase.client.Append;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.RowMutations;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;

/** hbase-client 2.x and 3.x. */
@SuppressWarnings("deprecation")
public final class LaterClients {
  private static final byte[] F = Everyday.F;
  private static final byte[] Q = Everyday.Q;

  private LaterClients() {}

  public static void main(String[] arguments) throws Exception {
    Configuration conf = HBaseConfiguration.create();
    conf.setInt("hbase.client.retries.number", 3);
    Everyday it = new Everyday(ConnectionFactory.createConnection(conf));
    it.admin.createTable(TableDescriptorBuilder.newBuilder(Everyday.NAME).setColumnFamily(ColumnFamilyDescriptorBuilder.of(F)).build(), Everyday.SPLITS);
    it.reads();
    Steps.expect("limit", "[a2y, b1x]", () -> it.rows(new Scan().withStartRow(Steps.bytes("a1x"), false).setLimit(2)));
    it.writes();
    byte[] row = Steps.bytes("k");
    Steps.expect("checkAndPut", true, () -> it.table.checkAndMutate(row, F).qualifier(Q).ifNotExists().thenPut(Everyday.put("k")));
    Steps.expect("append", "kq", () -> Steps.text(it.table.append(new Append(row).addColumn(F, Q, Q)).value()));
    RowMutations mutations = new RowMutations(row);
    mutations.add(Everyday.put("k"));
    for (boolean expected : new boolean[] {true, false}) {
      Steps.expect("checkAndMutate", expected, () -> it.table.checkAndMutate(row, F).qualifier(Q).ifEquals(Steps.bytes("kq")).thenMutate(mutations));
    }
    Steps.expect("addColumnFamily", 2, () -> {
      it.admin.addColumnFamily(Everyday.NAME, ColumnFamilyDescriptorBuilder.of("g"));
      return it.admin.getDescriptor(Everyday.NAME).getColumnFamilyCount();
    });
    Steps.expect("heap", 512.0, () -> it.admin.getClusterMetrics().getLiveServerMetrics().values().iterator().next().getMaxHeapSize().get(Size.Unit.MEGABYTE));
    it.administration();
    Steps.finish();
  }
}
