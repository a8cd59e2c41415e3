import static org.junit.Assert.assertEquals;

import java.math.BigDecimal;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Table;

/** HBase's client gets the record that test_hbase.py wrote, and puts another. `Sales` is emitted. */
public final class ByKey {
  private ByKey() {}

  private static Map<String, Object> sale(String shop, long id, String sold, String total) {
    return Map.of("shop", shop, "id", id, "sold", Instant.parse(sold), "total", new BigDecimal(total));
  }

  public static void main(String[] arguments) throws Exception {
    var settings = HBaseConfiguration.create();
    settings.set("hbase.zookeeper.quorum", arguments[0]);
    try (Connection connection = ConnectionFactory.createConnection(settings);
        Table table = connection.getTable(TableName.valueOf("sales"))) {
      Map<String, Object> theirs = sale("oslo", 1, "2024-03-01T10:00:00.123456Z", "9.50");
      byte[] row = Sales.TABLE.rowKey(theirs, 0);
      List<Sales.Cell> cells = new ArrayList<>();
      for (var cell : table.get(new Get(row)).rawCells()) {
        cells.add(new Sales.Cell(CellUtil.cloneFamily(cell), CellUtil.cloneQualifier(cell), CellUtil.cloneValue(cell)));
      }
      assertEquals(List.of(theirs), Sales.TABLE.read(row, cells));

      Map<String, Object> ours = sale("bergen", -2, "2024-03-02T11:30:00Z", "20.25");
      Put put = new Put(Sales.TABLE.rowKey(ours, 0));
      for (Sales.Cell cell : Sales.TABLE.cells(ours, 0)) put.addColumn(cell.family, cell.qualifier, cell.value);
      table.put(put);
    }
  }
}
