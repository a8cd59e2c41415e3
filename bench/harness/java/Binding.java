import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeSet;
import java.util.Vector;
import java.util.zip.CRC32C;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;
import site.ycsb.*;

/** One thread's operations through HBase's Java client. A failure or a row of the wrong shape is thrown. */
final class Binding extends DB {
  private static final TableName NAME = TableName.valueOf("usertable");
  private static final byte[] FAMILY = Bytes.toBytes("f");
  private static final int REGIONS = 8;

  private final Table table;
  private final BufferedMutator buffer;
  /** The sum over all the cells that were buffered. */
  long bufferedChecksum;
  long inserts;

  private interface Operation {
    void run() throws IOException;
  }

  Binding(Connection connection, boolean buffers) throws IOException {
    table = connection.getTable(NAME);
    buffer = buffers ? connection.getBufferedMutator(NAME) : null;
  }

  static void createTable(Connection connection) throws IOException {
    try (Admin admin = connection.getAdmin()) {
      if (admin.tableExists(NAME)) {
        admin.disableTable(NAME);
        admin.deleteTable(NAME);
      }
      byte[][] splits = new byte[REGIONS - 1][];
      Arrays.setAll(splits, i -> Bytes.toBytes("user" + (1000 + (i + 1) * 9000 / REGIONS)));
      var family = ColumnFamilyDescriptorBuilder.of(FAMILY);
      admin.createTable(TableDescriptorBuilder.newBuilder(NAME).setColumnFamily(family).build(), splits);
    }
    connection.clearRegionLocationCache();
  }

  /** A number for each region server, in the order of their names. */
  static String writesByServer(Connection connection) throws IOException {
    StringJoiner counts = new StringJoiner(" ");
    try (Admin admin = connection.getAdmin()) {
      for (var server : new TreeSet<>(admin.getRegionServers())) {
        counts.add("" + admin.getRegionMetrics(server, NAME).stream().mapToLong(it -> it.getWriteRequestCount()).sum());
      }
    }
    return counts.toString();
  }

  /** The sum over all the table's cells. */
  static long checksum(Connection connection) throws IOException {
    long sum = 0;
    try (Table table = connection.getTable(NAME); ResultScanner rows = table.getScanner(new Scan())) {
      for (Result row : rows) {
        for (Cell cell : row.rawCells()) sum += checksum(cell);
      }
    }
    return sum;
  }

  private static long checksum(Cell cell) {
    CRC32C crc = new CRC32C();
    crc.update(cell.getRowArray(), cell.getRowOffset(), cell.getRowLength());
    crc.update(cell.getQualifierArray(), cell.getQualifierOffset(), cell.getQualifierLength());
    crc.update(cell.getValueArray(), cell.getValueOffset(), cell.getValueLength());
    return crc.getValue();
  }

  static void require(boolean holds, String otherwise) {
    if (!holds) throw new IllegalStateException("the server answered with " + otherwise);
  }

  /** Sends what is buffered. */
  void finish() throws IOException {
    if (buffer != null) buffer.close();
    table.close();
  }

  /** Updates a field as the workloads do. A read must then show the new value, and the other fields as they were. */
  void checkUpdate(String key, String field) {
    Map<String, String> expected = texts(key);
    ByteIterator random = new RandomByteIterator(100);
    expected.put(field, random.toString());
    update(null, key, Map.of(field, new StringByteIterator(expected.get(field))));
    require(texts(key).equals(expected), "a row that lacks its update");
  }

  private Map<String, String> texts(String key) {
    Map<String, ByteIterator> row = new HashMap<>();
    read(null, key, null, row);
    return StringByteIterator.getStringMap(row);
  }

  private static Status status(Operation operation) {
    try {
      operation.run();
      return Status.OK;
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  /** The core workloads read every field. */
  @Override
  public Status read(String name, String key, Set<String> fields, Map<String, ByteIterator> out) {
    return status(() -> out.putAll(values(table.get(new Get(Bytes.toBytes(key))))));
  }

  @Override
  public Status scan(String name, String start, int count, Set<String> fields,
      Vector<HashMap<String, ByteIterator>> out) {
    Scan scan = new Scan().withStartRow(Bytes.toBytes(start)).setLimit(count).setCaching(count);
    return status(() -> {
      Result last = null;
      try (ResultScanner rows = table.getScanner(scan)) {
        for (Result row : rows) out.add(values(last = row));
      }
      // A scan is short only at the end of the table.
      require(out.size() == count || last != null && Bytes.toString(last.getRow()).startsWith("user9"), "too few rows");
    });
  }

  @Override
  public Status update(String name, String key, Map<String, ByteIterator> values) {
    Put put = new Put(Bytes.toBytes(key));
    values.forEach((field, value) -> put.addColumn(FAMILY, Bytes.toBytes(field), value.toArray()));
    if (buffer == null) return status(() -> table.put(put));
    put.getFamilyCellMap().get(FAMILY).forEach(cell -> bufferedChecksum += checksum(cell));
    return status(() -> buffer.mutate(put));
  }

  @Override
  public Status insert(String name, String key, Map<String, ByteIterator> values) {
    inserts++;
    return update(name, key, values);
  }

  @Override
  public Status delete(String name, String key) {
    return Status.NOT_IMPLEMENTED;
  }

  private static HashMap<String, ByteIterator> values(Result row) {
    require(row.size() == 10, "a row without its ten fields");
    var values = new HashMap<String, ByteIterator>();
    for (Cell cell : row.rawCells()) {
      values.put(Bytes.toString(CellUtil.cloneQualifier(cell)), new ByteArrayByteIterator(CellUtil.cloneValue(cell)));
    }
    return values;
  }
}
