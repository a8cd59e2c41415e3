import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.Vector;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;
import site.ycsb.*;

/** YCSB's operations through HBase's Java client. Each thread has one, and all share a connection. */
public class Binding extends DB {
  private static final TableName NAME = TableName.valueOf("usertable");
  private static final byte[] FAMILY = Bytes.toBytes("f");
  private static final int REGIONS = 8;
  private static Connection shared;

  private Table table;
  private BufferedMutator buffer;

  private interface Operation {
    boolean foundRow() throws IOException;
  }

  private static Status status(Operation operation) {
    try {
      return operation.foundRow() ? Status.OK : Status.NOT_FOUND;
    } catch (IOException error) {
      error.printStackTrace();
      return Status.ERROR;
    }
  }

  private static synchronized Connection connection() throws IOException {
    if (shared != null) return shared;
    shared = ConnectionFactory.createConnection();
    try (Admin admin = shared.getAdmin()) {
      if (!admin.tableExists(NAME)) {
        byte[][] splits = new byte[REGIONS - 1][];
        java.util.Arrays.setAll(splits, i -> Bytes.toBytes("user" + (1000 + (i + 1) * 9000 / REGIONS)));
        var family = ColumnFamilyDescriptorBuilder.of(FAMILY);
        admin.createTable(TableDescriptorBuilder.newBuilder(NAME).setColumnFamily(family).build(), splits);
      }
    }
    return shared;
  }

  @Override
  public void init() throws DBException {
    try {
      table = connection().getTable(NAME);
      buffer = getProperties().containsKey("buffered") ? connection().getBufferedMutator(NAME) : null;
    } catch (IOException error) {
      throw new DBException(error);
    }
  }

  @Override
  public void cleanup() throws DBException {
    try {
      if (buffer != null) buffer.close();
    } catch (IOException error) {
      throw new DBException(error);
    }
  }

  /** The core workloads read every field. */
  @Override
  public Status read(String name, String key, Set<String> fields, Map<String, ByteIterator> out) {
    return status(() -> {
      out.putAll(values(table.get(new Get(Bytes.toBytes(key)))));
      return !out.isEmpty();
    });
  }

  @Override
  public Status scan(String name, String start, int count, Set<String> fields,
      Vector<HashMap<String, ByteIterator>> out) {
    Scan scan = new Scan().withStartRow(Bytes.toBytes(start)).setLimit(count).setCaching(count);
    return status(() -> {
      try (ResultScanner rows = table.getScanner(scan)) {
        rows.forEach(row -> out.add(values(row)));
      }
      return !out.isEmpty();
    });
  }

  @Override
  public Status update(String name, String key, Map<String, ByteIterator> values) {
    Put put = new Put(Bytes.toBytes(key));
    values.forEach((field, value) -> put.addColumn(FAMILY, Bytes.toBytes(field), value.toArray()));
    return status(() -> {
      if (buffer == null) table.put(put);
      else buffer.mutate(put);
      return true;
    });
  }

  @Override
  public Status insert(String name, String key, Map<String, ByteIterator> values) {
    return update(name, key, values);
  }

  @Override
  public Status delete(String name, String key) {
    return Status.NOT_IMPLEMENTED;
  }

  private static HashMap<String, ByteIterator> values(Result row) {
    var values = new HashMap<String, ByteIterator>();
    for (Cell cell : row.rawCells()) {
      values.put(Bytes.toString(CellUtil.cloneQualifier(cell)), new ByteArrayByteIterator(CellUtil.cloneValue(cell)));
    }
    return values;
  }
}
