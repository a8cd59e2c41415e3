import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Append;
import org.apache.hadoop.hbase.client.CheckAndMutate;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Increment;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.filter.Filter;
import org.apache.hadoop.hbase.filter.ParseFilter;
import org.apache.hadoop.hbase.util.Bytes;

/** One command of a store script, as the objects that HBase's client takes. */
final class Command {
  private final List<String> words;
  private final String filter;

  Command(String text) {
    String[] parts = text.split(" filter=", 2);
    words = List.of(parts[0].split(" "));
    filter = parts.length > 1 ? parts[1] : null;
  }

  String verb() {
    return word(0);
  }

  String word(int index) {
    return words.get(index);
  }

  int size() {
    return words.size();
  }

  byte[] bytes(int index) {
    return bytes(word(index));
  }

  private static byte[] bytes(String word) {
    String[] repeat = word.split("\\*");
    if (repeat.length == 2) {
      return Bytes.toBytes(repeat[0].repeat(Integer.parseInt(repeat[1])));
    }
    return word.equals("-") ? new byte[0] : Bytes.toBytesBinary(word);
  }

  private List<String> from(int index) {
    return words.subList(index, words.size());
  }

  private Filter filter() throws IOException {
    return filter == null ? null : new ParseFilter().parseFilterString(Bytes.toBytesBinary(filter));
  }

  TableDescriptor descriptor() {
    TableDescriptorBuilder table = TableDescriptorBuilder.newBuilder(TableName.valueOf(word(1)));
    for (String word : from(2).stream().filter(word -> !word.startsWith("splits=")).toList()) {
      String[] parts = word.split("[,=]");
      ColumnFamilyDescriptorBuilder family = ColumnFamilyDescriptorBuilder.newBuilder(bytes(parts[0]));
      for (int at = 1; at < parts.length; at += 2) {
        family.setValue(parts[at], parts[at + 1]);
      }
      table.setColumnFamily(family.build());
    }
    return table.build();
  }

  byte[][] splits() {
    String last = word(size() - 1);
    return last.startsWith("splits=") ? Arrays.stream(last.substring(7).split(",")).map(Command::bytes).toArray(byte[][]::new) : null;
  }

  Mutation mutation() {
    byte[] row = bytes(2);
    Mutation mutation =
        switch (verb()) {
          case "put" -> new Put(row);
          case "increment" -> new Increment(row);
          case "append" -> new Append(row);
          default -> new Delete(row);
        };
    for (String word : from(3)) {
      String[] timed = word.split("@", 2);
      long timestamp = timed.length == 1 ? HConstants.LATEST_TIMESTAMP : time(timed[1]);
      String[] valued = timed[0].split("=", 2);
      if (valued[0].equals("ttl")) {
        mutation.setTTL(Long.parseLong(valued[1]));
      } else if (valued[0].isEmpty()) {
        mutation.setTimestamp(timestamp);
      } else {
        add(mutation, valued[0].split(":", 2), timestamp, valued.length > 1 ? valued[1] : "");
      }
    }
    return mutation;
  }

  private void add(Mutation mutation, String[] column, long timestamp, String value) {
    byte[] family = bytes(column[0]);
    byte[] qualifier = column.length > 1 ? bytes(column[1]) : null;
    if (mutation instanceof Put put) {
      put.addColumn(family, qualifier, timestamp, bytes(value));
    } else if (mutation instanceof Increment increment) {
      increment.addColumn(family, qualifier, Long.parseLong(value));
    } else if (mutation instanceof Append append) {
      append.addColumn(family, qualifier, bytes(value));
    } else {
      KeyValue.Type upTo = qualifier == null ? KeyValue.Type.DeleteFamily : KeyValue.Type.DeleteColumn;
      KeyValue.Type one = qualifier == null ? KeyValue.Type.DeleteFamilyVersion : KeyValue.Type.Delete;
      try {
        ((Delete) mutation).add(new KeyValue(mutation.getRow(), family, qualifier, timestamp, verb().equals("delete") ? upTo : one));
      } catch (IOException wrongRow) {
        throw new UncheckedIOException(wrongRow);
      }
    }
  }

  private static long time(String word) {
    return word.startsWith("now-") ? System.currentTimeMillis() - Long.parseLong(word.substring(4)) : Long.parseLong(word);
  }

  /** Sends the mutation by the call that is made for its kind. */
  Result send(Table table) throws IOException {
    Mutation mutation = mutation();
    if (mutation instanceof Increment increment) {
      return table.increment(increment);
    } else if (mutation instanceof Append append) {
      return table.append(append);
    } else if (mutation instanceof Put put) {
      table.put(put);
    } else {
      table.delete((Delete) mutation);
    }
    return null;
  }

  CheckAndMutate.Builder condition() throws IOException {
    CheckAndMutate.Builder builder = CheckAndMutate.newBuilder(bytes(2));
    if (filter != null) {
      return builder.ifMatches(filter());
    }
    String[] column = word(3).split(":", 2);
    CompareOperator op = ParseFilter.createCompareOperator(Bytes.toBytes(word(4)));
    return builder.ifMatches(bytes(column[0]), bytes(column[1]), op, bytes(5));
  }

  Get get() throws IOException {
    Scan scan = scan(3);
    Get get = new Get(bytes(2)).readVersions(scan.getMaxVersions()).setFilter(scan.getFilter());
    get.getFamilyMap().putAll(scan.getFamilyMap());
    get.getColumnFamilyTimeRange().putAll(scan.getColumnFamilyTimeRange());
    get.setTimeRange(scan.getTimeRange().getMin(), scan.getTimeRange().getMax());
    return get.setRowOffsetPerColumnFamily(scan.getRowOffsetPerColumnFamily()).setMaxResultsPerColumnFamily(scan.getMaxResultsPerColumnFamily());
  }

  Scan scan(int firstOption) throws IOException {
    boolean reversed = words.contains("reversed");
    Scan scan = new Scan().setFilter(filter()).setReversed(reversed);
    for (String word : from(firstOption).stream().filter(word -> !word.equals("reversed")).toList()) {
      String[] parts = word.split("=|\\.\\.");
      switch (parts[0]) {
        case "raw" -> scan.setRaw(true);
        case "from" -> scan = reversed ? scan.withStopRow(bytes(parts[1]), true) : scan.withStartRow(bytes(parts[1]));
        case "to" -> scan = reversed ? scan.withStartRow(bytes(parts[1]), false) : scan.withStopRow(bytes(parts[1]));
        case "versions" -> scan.readVersions(Integer.parseInt(parts[1]));
        case "offset" -> scan.setRowOffsetPerColumnFamily(Integer.parseInt(parts[1]));
        case "limit" -> scan.setMaxResultsPerColumnFamily(Integer.parseInt(parts[1]));
        case "time" -> scan.setTimeRange(time(parts[1]), time(parts[2]));
        default -> select(scan, parts);
      }
    }
    return scan;
  }

  private static void select(Scan scan, String[] parts) {
    String[] column = parts[0].split(":", 2);
    if (parts[0].startsWith("time.")) {
      scan.setColumnFamilyTimeRange(bytes(parts[0].substring(5)), time(parts[1]), time(parts[2]));
    } else if (column.length == 1) {
      scan.addFamily(bytes(column[0]));
    } else {
      scan.addColumn(bytes(column[0]), bytes(column[1]));
    }
  }
}
