import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;

/** Reads through the emitted class what `rowhouse load` wrote. The argument is the file that was loaded. */
public final class ReadCalls {
  private static final DateTimeFormatter TIME = DateTimeFormatter.ofPattern("yyyyMMddHHmm").withZone(ZoneId.of("Asia/Shanghai"));

  private ReadCalls() {}

  public static void main(String[] arguments) throws IOException {
    List<String> lines = Files.readAllLines(Path.of(arguments[0]));
    List<String> columns = List.of(lines.remove(0).split(","));
    CallsKeys.KeyOrder byCallee = CallsKeys.COPIES.get("by_callee");
    try (Connection connection = ConnectionFactory.createConnection()) {
      expect(lines, read(connection, CallsKeys.TABLE, Map.of(), columns));
      expect(lines, read(connection, byCallee, Map.of(), columns));
      int place = columns.indexOf("callee");
      String callee = lines.get(0).split(",")[place];
      List<String> received = lines.stream().filter(line -> line.split(",")[place].equals(callee)).toList();
      expect(received, read(connection, byCallee, Map.of("callee", callee), columns));
    }
    System.out.println(lines.size() + " records are in the table and its copy as they are in the file");
  }

  private static List<String> read(Connection connection, CallsKeys.KeyOrder order, Map<String, ?> known, List<String> columns)
      throws IOException {
    List<String> lines = new ArrayList<>();
    try (Table table = connection.getTable(TableName.valueOf(order.tableName(known)))) {
      for (CallsKeys.Range range : order.ranges(known)) {
        try (ResultScanner rows = table.getScanner(new Scan().withStartRow(range.start).withStopRow(range.stop))) {
          for (Result row : rows) {
            List<CallsKeys.Cell> cells = row.listCells().stream()
                .map(cell -> new CallsKeys.Cell(CellUtil.cloneFamily(cell), CellUtil.cloneQualifier(cell), CellUtil.cloneValue(cell)))
                .toList();
            for (Map<String, Object> record : order.read(row.getRow(), cells)) {
              lines.add(columns.stream().map(name -> text(record.get(name))).collect(Collectors.joining(",")));
            }
          }
        }
      }
    }
    return lines;
  }

  private static String text(Object value) {
    return value instanceof Instant time ? TIME.format(time) : value == null ? "" : value.toString();
  }

  private static void expect(List<String> expected, List<String> found) {
    if (expected.isEmpty() || !found.stream().sorted().toList().equals(expected.stream().sorted().toList())) {
      throw new AssertionError("read " + found.size() + " records, not these " + expected.size() + ": " + found.stream().limit(3).toList());
    }
  }
}
