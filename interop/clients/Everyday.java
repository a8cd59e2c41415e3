import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.RowMutations;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.filter.Filter;
import org.apache.hadoop.hbase.filter.FilterList;
import org.apache.hadoop.hbase.filter.FuzzyRowFilter;
import org.apache.hadoop.hbase.filter.MultiRowRangeFilter;
import org.apache.hadoop.hbase.filter.ParseFilter;
import org.apache.hadoop.hbase.util.Pair;

/** The calls that every version of the client spells alike, on a table with the family f that is split at b. */
@SuppressWarnings("deprecation")
final class Everyday {
  static final TableName NAME = TableName.valueOf("everyday");
  static final byte[] F = Steps.bytes("f");
  static final byte[] Q = Steps.bytes("q");
  static final byte[][] SPLITS = {Steps.bytes("b")};
  private static final List<String> ROWS = List.of("a1x", "a2y", "b1x", "b2y", "c1z");

  final Connection connection;
  final Admin admin;
  final Table table;

  Everyday(Connection connection) throws IOException {
    this.connection = connection;
    admin = connection.getAdmin();
    table = connection.getTable(NAME);
  }

  static Put put(String row) {
    return new Put(Steps.bytes(row)).addColumn(F, Q, Steps.bytes(row));
  }

  String get(String row) throws IOException {
    return Steps.text(table.get(new Get(Steps.bytes(row))).value());
  }

  List<String> rows(Scan scan) throws IOException {
    List<String> rows = new ArrayList<>();
    try (ResultScanner scanner = table.getScanner(scan)) {
      for (Result row : scanner) {
        rows.add(Steps.text(row.getRow()));
      }
    }
    return rows;
  }

  int regions() throws IOException {
    return connection.getRegionLocator(NAME).getAllRegionLocations().size();
  }

  private void filter(String name, String expected, Filter filter) {
    Steps.expect(name, expected, () -> rows(new Scan().setFilter(filter)));
  }

  private void filter(String text, String expected) throws IOException {
    filter(text, expected, new ParseFilter().parseFilterString(text));
  }

  private static Filter fuzzy(String pattern) {
    byte[] mask = new byte[pattern.length()];
    for (int at = 0; at < mask.length; at++) {
      mask[at] = (byte) (pattern.charAt(at) == '?' ? 1 : 0);
    }
    return new FuzzyRowFilter(List.of(new Pair<>(Steps.bytes(pattern), mask)));
  }

  void reads() throws IOException {
    Steps.succeeds("puts", () -> table.put(ROWS.stream().map(Everyday::put).toList()));
    Steps.expect("get", "b1x", () -> get("b1x"));
    Steps.expect("gets", 1, () -> table.get(List.of(new Get(F), new Get(Steps.bytes("c1z"))))[1].size());
    Steps.expect("scan", ROWS, () -> rows(new Scan().setCaching(2)));
    Steps.expect("scan in small replies", ROWS, () -> rows(new Scan().setMaxResultSize(1)));
    Steps.expect("reversed", "[c1z, b2y, b1x, a2y, a1x]", () -> rows(new Scan().setReversed(true).setCaching(2)));
    Steps.expect("one row as a scan", "[b1x]", () -> rows(new Scan(new Get(Steps.bytes("b1x")))));
    filter("?1x", "[a1x, b1x]", fuzzy("?1x"));
    filter("b??", "[b1x, b2y]", fuzzy("b??"));
    filter("a2y", "[a2y]", fuzzy("a2y"));
    filter("???", ROWS.toString(), fuzzy("???"));
    filter("either", "[a2y, b2y, c1z]", new FilterList(FilterList.Operator.MUST_PASS_ONE, fuzzy("?2?"), fuzzy("??z")));
    filter("ranges", "[a2y, b1x]", new MultiRowRangeFilter(new ArrayList<>(List.of(new MultiRowRangeFilter.RowRange("a2", true, "b2", false)))));
    filter("PrefixFilter('b') AND KeyOnlyFilter()", "[b1x, b2y]");
    filter("SingleColumnValueFilter('f', 'q', >, 'binary:b1x')", "[b2y, c1z]");
    filter("RowFilter(=, 'regexstring:.2.') OR ValueFilter(=, 'substring:Z')", "[a2y, b2y, c1z]");
    filter("ColumnPaginationFilter(1, 0) AND InclusiveStopFilter('a2y')", "[a1x, a2y]");
    filter("ColumnRangeFilter('p', true, 'q', false)", "[]");
  }

  void writes() {
    Steps.expect("increment", 5, () -> table.incrementColumnValue(Steps.bytes("n"), F, Q, 5));
    Steps.expect("mutateRow", "m", () -> {
      RowMutations mutations = new RowMutations(Steps.bytes("m"));
      mutations.add(put("m"));
      table.mutateRow(mutations);
      return get("m");
    });
    Steps.expect("delete", false, () -> {
      table.delete(new Delete(Steps.bytes("m")));
      return table.exists(new Get(Steps.bytes("m")));
    });
  }

  private List<Boolean> state() throws IOException {
    return List.of(admin.isTableEnabled(NAME), admin.isTableDisabled(NAME));
  }

  /** It ends by dropping the table. */
  void administration() {
    TableName clone = TableName.valueOf("space:clone");
    Steps.expect("enabled", "[true, false]", this::state);
    Steps.expect("available", true, () -> admin.isTableAvailable(NAME));
    Steps.expect("names", "[everyday]", () -> Arrays.toString(admin.listTableNames()));
    Steps.succeeds("flush", () -> admin.flush(NAME));
    Steps.succeeds("majorCompact", () -> admin.majorCompact(NAME));
    Steps.expect("split", 3, () -> {
      admin.split(NAME, Steps.bytes("c"));
      return regions();
    });
    Steps.succeeds("namespace", () -> admin.createNamespace(NamespaceDescriptor.create("space").build()));
    Steps.succeeds("snapshot", () -> admin.snapshot("before", NAME));
    Steps.expect("clone", true, () -> {
      admin.cloneSnapshot("before", clone);
      return admin.isTableEnabled(clone) && connection.getTable(clone).exists(new Get(Steps.bytes("a1x")));
    });
    Steps.expect("disable", "[false, true]", () -> {
      admin.disableTable(NAME);
      return state();
    });
    Steps.refused("a get of a disabled table", "TableNotEnabledException", () -> get("a1x"));
    Steps.expect("truncate", "[]", () -> {
      admin.truncateTable(NAME, true);
      return rows(new Scan());
    });
    Steps.expect("restore", "b1x", () -> {
      admin.disableTable(NAME);
      admin.restoreSnapshot("before");
      admin.enableTable(NAME);
      return get("b1x");
    });
    Steps.expect("drop", false, () -> {
      admin.disableTable(NAME);
      admin.deleteTable(NAME);
      return admin.tableExists(NAME);
    });
  }
}
