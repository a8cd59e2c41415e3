import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.DateTimeException;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Deque;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.Iterator;
import java.util.NoSuchElementException;
import java.util.PriorityQueue;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.ClusterMetrics;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.RowMutations;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.filter.ColumnRangeFilter;
import org.apache.hadoop.hbase.filter.Filter;

  /** The table's design is not this class's, or asks for something that the server does not do. */
  public static final class DesignException extends IllegalStateException {
    private static final long serialVersionUID = 1;

    private DesignException(String message) {
      super(message);
    }
  }

  /** The token leads to the next page, and is null after the last. */
  public static final class Page {
    public final List<Map<String, Object>> records = new ArrayList<>();
    public final String token;

    private Page(String token) {
      this.token = token;
    }
  }

  /**
   * Reads and writes records through HBase's client. Making one checks the table's design, so keep
   * it. Threads may share it.
   *
   * <pre>{@code
   * Client client = new Client(connection);
   * client.put(record);
   * Page page = client.scan(prefix).range("time", start, stop).page(100, null);
   * }</pre>
   */
  public static final class Client {
    // The views go here.

    private static final View MAIN = VIEWS.get(0);
    private static final Settings OWN = new Settings(String.join("\n", SOURCE));

    private final Connection connection;
    private final Settings stored;
    private final boolean isLive;

    public Client(Connection connection) throws IOException {
      this.connection = connection;
      try (Admin admin = connection.getAdmin()) {
        TableDescriptor table = admin.getDescriptor(TableName.valueOf(TABLE.table));
        byte[] design = table.getValue(latin("rowhouse.design"));
        String version = admin.getClusterMetrics(EnumSet.of(ClusterMetrics.Option.HBASE_VERSION)).getHBaseVersion();
        isLive = design != null && version != null && version.contains("rowhouse");
        stored = design == null ? OWN : new Settings(new String(design, UTF_8));
        check(MAIN);
        boolean hasTime = stored.has("time_field") || DESIGN.timeField != null;
        needRowhouse(hasTime && stored.has("ttl"), "a `ttl` that counts from a field");
        for (String name : listed("table_per", "client_key")) needRowhouse(stored.has(name), "`" + name + "`");
        if (design == null) inspect(table);
      }
    }

    /** Replaces the record with the same identity. Under unique(), adds one. */
    public void put(Map<String, ?> record) throws IOException {
      checkWritable();
      MAIN.checkValues(record);
      for (Field field : MAIN.required) require(field.get(record) != null, field.name + " needs a value");
      for (ClosedList list : CLOSED_LISTS) require(isLive || list.admits(record), list.field.name + " is not one of its `values`");
      // Any free number will do, and a random one needs no read and no lock.
      int number = ThreadLocalRandom.current().nextInt() >>> 1;
      byte[] prefix = join(buildKey(TABLE.columnParts, record, number));
      byte[] row = rowToReplace(record, latin(prefix));
      Put put = new Put(row == null ? TABLE.rowKey(record, number) : row);
      List<Cell> cells = TABLE.cells(record, number);
      for (Cell cell : cells) {
        if (cell.value.length > 0) put.addColumn(cell.family, cell.qualifier, cell.value);
      }
      for (String marked : stored.values.get("stored.markers.")) {
        if (!put.has(marked.getBytes(UTF_8), prefix)) put.addColumn(marked.getBytes(UTF_8), prefix, new byte[0]);
      }
      if (put.isEmpty()) cells.forEach(cell -> put.addColumn(cell.family, cell.qualifier, cell.value));
      Delete gone = new Delete(put.getRow());
      for (Cell cell : fieldColumns(prefix)) {
        if (!MAIN.hasRole("unique") && !put.has(cell.family, cell.qualifier)) gone.addColumns(cell.family, cell.qualifier);
      }
      try (Table table = open(TABLE)) {
        if (gone.isEmpty()) table.put(put);
        else table.mutateRow(RowMutations.of(Arrays.asList(put, gone)));
      }
      if (!gone.isEmpty()) outlastTombstones();
    }

    /** The record that has these values in the key's fields, or null. Other fields are not compared. */
    public Map<String, Object> get(Map<String, ?> identity) throws IOException {
      Entry entry = find(identity).merge(null, 1).nextMatch();
      return entry == null ? null : entry.record;
    }

    /** Deletes what get would find, with any identical records. False if there was none. */
    public boolean delete(Map<String, ?> identity) throws IOException {
      checkWritable();
      List<Delete> deletes = new ArrayList<>();
      Merge found = find(identity).merge(null, 1);
      for (Entry entry; (entry = found.nextMatch()) != null; ) {
        Delete delete = new Delete(latin(entry.row));
        if (!TABLE.columnParts.isEmpty()) {
          entry.cells.addAll(fieldColumns(latin(entry.column)));
          entry.cells.forEach(cell -> delete.addColumns(cell.family, cell.qualifier));
        }
        deletes.add(delete);
      }
      try (Table table = open(TABLE)) {
        for (Delete delete : deletes) table.delete(delete);
      }
      outlastTombstones();
      return !deletes.isEmpty();
    }

    /** The records with these values in the first fields of the table's key. */
    public Scan scan(Map<String, ?> prefix) {
      return new Scan(this, MAIN, prefix, null, null, null);
    }

    /** The same in the key of a copy. */
    public Scan scan(Map<String, ?> prefix, String copy) {
      View view = VIEWS.stream().skip(1).filter(each -> each.order.name.equals(copy)).findAny().orElse(null);
      require(view != null, "there is no copy " + copy);
      needRowhouse(true, "a copy");
      check(view);
      return new Scan(this, view, prefix, null, null, null);
    }

    private Scan find(Map<String, ?> identity) {
      for (Field field : MAIN.identity) {
        require(identity.containsKey(field.name), "the identity needs " + field.name + ", or null if it is missing");
      }
      return scan(identityOf(identity));
    }

    /** Reads first if the record may be in another bucket, or another record under its key. */
    private byte[] rowToReplace(Map<String, ?> record, String column) throws IOException {
      Set<Field> partial = new HashSet<>(MAIN.identity);
      for (Guide guide : MAIN.guides) {
        if (guide.part.term.undo != null) partial.removeAll(guide.part.term.fields);
      }
      if (partial.isEmpty() && !MAIN.hasRole("random") || MAIN.hasRole("unique")) return null;
      Scan scan = scan(identityOf(record));
      Merge found = scan.merge(null, 1);
      for (Entry entry; (entry = found.next()) != null; ) {
        if (!entry.column.equals(column)) continue;
        require(scan.matches(entry.record), "another record has the key " + escape(latin(entry.row + column)));
        return latin(entry.row);
      }
      return null;
    }

    /** In HBase a delete also hides what is put later in the same millisecond. */
    private void outlastTombstones() {
      try {
        if (!isLive) Thread.sleep(1);
      } catch (InterruptedException interrupted) {
        Thread.currentThread().interrupt();
      }
    }

    private Table open(KeyOrder order) throws IOException {
      return connection.getTable(TableName.valueOf(order.table));
    }

    private void check(View view) {
      List<String> names = new ArrayList<>(view.settings);
      for (String field : OWN.fields()) listed("type", "column", "family", "stored").forEach(what -> names.add(field + what));
      for (String name : names) {
        if (stored.get(name).equals(OWN.get(name))) continue;
        throw stale(name + " is `" + stored.get(name) + "` there and `" + OWN.get(name) + "` here");
      }
      int longest = view.order.columns.stream().filter(c -> c.source != null).mapToInt(c -> c.qualifier.length).max().orElse(-1);
      if (!view.order.columnParts.isEmpty() && longest == 0 && hasMoreFields()) {
        throw stale("it has more fields, so its qualifiers end in their names");
      }
    }

    /** With no stored design to read, sees whether the table looks like this class's. */
    private void inspect(TableDescriptor descriptor) throws IOException {
      for (Column column : TABLE.columns) {
        if (!descriptor.hasColumnFamily(column.family)) throw stale("it has no family " + escape(column.family));
      }
      for (Result result : read(TABLE, "", "", null, 5)) {
        String row = latin(result.getRow());
        try {
          for (Entry entry : MAIN.entries("", result)) {
            List<Lane> lanes = find(entry.record).merge(null, 1).unread;
            require(lanes.stream().anyMatch(lane -> lane.start.compareTo(row) <= 0 && isBefore(row, lane.stop)), "its values give another key");
            break;
          }
        } catch (RuntimeException misfit) {
          throw stale("the row " + escape(result.getRow()) + " does not fit: " + misfit.getMessage());
        }
      }
    }

    private List<Result> read(KeyOrder order, String start, String stop, Filter columns, int limit) throws IOException {
      List<Result> rows = new ArrayList<>();
      try (Table table = open(order)) {
        if (stop.equals(start + "\0")) {
          Result row = table.get(new Get(latin(start)).setFilter(columns));
          return row.isEmpty() ? rows : listed(row);
        }
        org.apache.hadoop.hbase.client.Scan scan = new org.apache.hadoop.hbase.client.Scan();
        scan.withStartRow(latin(start)).withStopRow(latin(stop)).setFilter(columns).setLimit(limit).setCaching(limit);
        try (ResultScanner scanner = table.getScanner(scan)) {
          for (Result row; (row = scanner.next()) != null; ) rows.add(row);
        }
      }
      return rows;
    }

    private void checkWritable() {
      needRowhouse(stored.values.keySet().stream().anyMatch(name -> name.startsWith("copies.")), "a write to a table with copies");
    }

    private void needRowhouse(boolean isNeeded, String what) {
      if (isNeeded && !isLive) throw new DesignException(TABLE.table + ": " + what + " needs `rowhouse serve`, with the design applied");
    }

    private boolean hasMoreFields() {
      return !OWN.fields().containsAll(stored.fields());
    }

    private static Map<String, Object> identityOf(Map<String, ?> record) {
      Map<String, Object> identity = new LinkedHashMap<>();
      for (Field field : MAIN.identity) identity.put(field.name, record.get(field.name));
      return identity;
    }

    private static List<Cell> fieldColumns(byte[] prefix) {
      List<Cell> cells = new ArrayList<>();
      for (Column column : TABLE.columns) {
        if (column.source != null) cells.add(new Cell(column.family, join(prefix, column.qualifier), null));
      }
      return cells;
    }
  }

  /**
   * Records in key order, merged across buckets. Iterate over it, or take a page. An
   * iterator throws UncheckedIOException.
   */
  public static final class Scan implements Iterable<Map<String, Object>> {
    private final Client client;
    private final View view;
    private final Map<String, Object> known;
    private final Field ranged;
    private final Object start;
    private final Object stop;

    private Scan(Client client, View view, Map<String, ?> known, Field ranged, Object start, Object stop) {
      view.checkValues(known);
      this.client = client;
      this.view = view;
      this.known = new LinkedHashMap<>(known);
      this.ranged = ranged;
      this.start = start;
      this.stop = stop;
    }

    /** Only those from start up to, but without, stop in the key's next field. Null is no bound. */
    public Scan range(String name, Object start, Object stop) {
      require(ranged == null, "a scan has one range");
      Field field = view.field(name);
      return new Scan(client, view, known, field, bound(field, start), bound(field, stop));
    }

    @Override
    public Iterator<Map<String, Object>> iterator() {
      Merge merge = merge(null, 100);
      return new Iterator<Map<String, Object>>() {
        private Entry ahead;

        @Override
        public boolean hasNext() {
          try {
            if (ahead == null) ahead = merge.nextMatch();
          } catch (IOException failure) {
            throw new UncheckedIOException(failure);
          }
          return ahead != null;
        }

        @Override
        public Map<String, Object> next() {
          if (!hasNext()) throw new NoSuchElementException();
          Map<String, Object> record = ahead.record;
          ahead = null;
          return record;
        }
      };
    }

    /** At most limit records, after the page of the same scan that gave the token. Null is the start. */
    public Page page(int limit, String token) throws IOException {
      require(limit >= 1, "a page needs a limit of at least 1");
      require(token == null || token.matches(seal() + "(-([0-9a-f]{2})*+){3}"), "the token is not from this scan");
      Merge merge = merge(token == null ? null : new Entry(token.split("-", -1)), Math.min(limit, 1 << 20) + 1);
      List<Entry> entries = new ArrayList<>();
      Entry ahead;
      while ((ahead = merge.nextMatch()) != null && entries.size() < limit) entries.add(ahead);
      Page page = new Page(ahead == null ? null : seal() + entries.get(limit - 1).spelled());
      entries.forEach(entry -> page.records.add(entry.record));
      return page;
    }

    /** Ties a token to its scan. */
    private String seal() {
      StringBuilder text = new StringBuilder(view.order.table);
      for (Field field : FIELDS) {
        if (known.containsKey(field.name)) text.append(sealed(field, known.get(field.name)));
      }
      if (ranged != null) text.append(sealed(ranged, start)).append(sealed(ranged, stop));
      return String.format("%08x", murmur3(latin(text.toString())));
    }

    private static String sealed(Field field, Object given) {
      Object value = field.get(Collections.singletonMap(field.name, given));
      return "\0" + latin(field.name.getBytes(UTF_8)) + "\0" + (value == null ? "" : latin(field.toJava(value)));
    }

    private boolean matches(Map<String, ?> record) {
      for (String name : known.keySet()) {
        Field field = view.field(name);
        Object wanted = field.get(known);
        Object value = field.get(record);
        if (wanted == null || value == null ? wanted != value : compare(field, wanted, value) != 0) return false;
      }
      if (start == null && stop == null) return true;
      Object value = ranged.get(record);
      return value != null && (start == null || compare(ranged, start, value) <= 0) && (stop == null || compare(ranged, value, stop) < 0);
    }

    /** The key's first parts are fixed, by the prefix or bucket by bucket. The next is bounded. */
    private Merge merge(Entry after, int wanted) {
      boolean isWhole = FIELDS.stream().allMatch(field -> known.containsKey(field.name) || field.stored.equals("timestamp"));
      if (isWhole && view.hasRole("unique") && client.hasMoreFields()) {
        throw stale("it has more fields, which count in the identity under unique()");
      }
      int rowParts = view.order.rowParts.size();
      List<String> heads = listed("");
      Set<Field> served = new HashSet<>(isWhole ? FIELDS : listed());
      int fixed = 0;
      for (; fixed < rowParts; fixed++) {
        Collection<String> choices = choices(view.guides.get(fixed), isWhole, served);
        if (choices.isEmpty()) break;
        List<String> longer = new ArrayList<>();
        for (String head : heads) choices.forEach(choice -> longer.add(head + choice));
        heads = longer;
      }
      boolean isExact = fixed == rowParts;
      String column = "";
      int given = rowParts;
      for (; given < view.guides.size() && view.guides.get(given).part.term.isKnown(known); given++) {
        column += latin(view.guides.get(given).part.encode(known, 0));
        if (isExact) served.addAll(view.guides.get(given).part.term.fields);
      }
      List<Guide> openRow = view.guides.subList(fixed, rowParts);
      List<Guide> openColumn = view.guides.subList(given, view.guides.size());
      List<Guide> upcoming = isExact ? openColumn : openRow;
      if (!upcoming.isEmpty() && upcoming.get(0).orders(ranged)) served.add(ranged);
      for (Field field : FIELDS) {
        if (served.contains(field) || field != ranged && !known.containsKey(field.name)) continue;
        String key = String.join(", ", view.guides.stream().map(guide -> guide.part.label).toArray(String[]::new));
        throw new IllegalArgumentException("the key `" + key + "` does not serve this scan by " + field.name);
      }
      String[] columns = edges(openColumn, isWhole);
      String first = column + columns[0];
      if (after != null && isExact && after.column.compareTo(first) > 0) first = after.column;
      String end = latin(afterPrefix(latin(column + columns[1])));
      Merge merge = new Merge(this, view.order.rowParts.subList(0, fixed), after, first, end);
      String[] rows = edges(openRow, isWhole);
      for (String head : isBefore(first, end) ? heads : Collections.<String>emptyList()) {
        Lane lane = new Lane();
        lane.head = head;
        lane.start = head + (after != null && after.rest.compareTo(rows[0]) > 0 ? after.rest : rows[0]);
        lane.stop = isExact ? head + "\0" : latin(afterPrefix(latin(head + rows[1])));
        lane.most = Math.min(1000, 10 + 10_000 / heads.size());
        lane.size = view.order.columnParts.isEmpty() ? Math.min(wanted / heads.size() + 2, lane.most) : 1;
        merge.unread.add(lane);
      }
      return merge;
    }

    /** The bytes that a part of the row key can have, or none if they are too many to list. */
    private Collection<String> choices(Guide guide, boolean isWhole, Set<Field> served) {
      Term term = guide.part.term;
      List<Part> parts = view.order.rowParts;
      if (term.role.equals("salt")) {
        if (isWhole || parts.stream().allMatch(part -> part.term.isKnown(known))) {
          return listed(latin(buildKey(parts, known, 0)[parts.indexOf(guide.part)]));
        }
      } else if (!term.role.equals("random") && term.isKnown(known)) {
        served.addAll(term.fields);
        return listed(latin(guide.part.encode(known, 0)));
      }
      Set<String> choices = new TreeSet<>();
      Map<String, Object> sample = new LinkedHashMap<>(known);
      if (ranged != null && guide.periodic == ranged && term.fields.stream().allMatch(f -> f == ranged || known.containsKey(f.name))) {
        served.addAll(term.fields);
        Object[] ends = extremes();
        long stepMs = ranged.is("date") ? Math.max(guide.stepMs / 86_400_000, 1) * 86_400_000 : guide.stepMs;
        if (ends[0] != null && ends[1] != null && ranged.instant(ends[1]).isBefore(ranged.instant(ends[0]).plusMillis(2000 * stepMs))) {
          for (Instant at = ranged.instant(ends[0]); at.isBefore(ranged.instant(ends[1])); at = at.plusMillis(stepMs)) {
            sample.put(ranged.name, ranged.is("date") ? at.atZone(ZoneOffset.UTC).toLocalDate() : at);
            choices.add(latin(guide.part.encode(sample, 0)));
          }
          sample.put(ranged.name, ends[1]);
          choices.add(latin(guide.part.encode(sample, 0)));
          return choices;
        }
      }
      for (int n = 0; n < guide.spread; n++) {
        choices.add(latin(guide.part.write(term.role.equals("spelled") ? latin("" + n) : BigInteger.valueOf(n))));
      }
      return choices;
    }

    /** The range's first and last value. Near a change of the clocks, periods can repeat. */
    private Object[] extremes() {
      Object[] ends = {start, stop};
      for (int at = 0; at < 2 && (ranged.is("date") || ranged.is("datetime")); at++) {
        if (ends[at] == null) continue;
        Object value = at == 0 ? start : ranged.valueAt(ranged.ordinal(stop).subtract(BigInteger.ONE));
        if (value instanceof Instant) {
          Instant time = (Instant) value;
          int before = ranged.zone.getRules().getOffset(time.minusSeconds(86_400)).getTotalSeconds();
          int slack = Math.max(before - ranged.zone.getRules().getOffset(time.plusSeconds(86_400)).getTotalSeconds(), 0);
          value = time.plusSeconds(at == 0 ? -slack : slack);
        }
        ends[at] = ranged.instant(value).isBefore(FIRST) || ranged.instant(value).isAfter(LAST) ? null : value;
      }
      return ends;
    }

    /** What the first and the last wanted key start with, in these parts. */
    private String[] edges(List<Guide> guides, boolean isWhole) {
      String[] edges = {"", ""};
      if (guides.isEmpty()) return edges;
      Guide first = guides.get(0);
      if (isWhole && first.part.term.role.equals("unique")) {
        return new String[] {latin(first.part.encode(known, 0)), latin(first.part.encode(known, -1))};
      }
      if (ranged == null) return edges;
      Object[] ends = extremes();
      List<Part> run = new ArrayList<>();
      for (Guide guide : guides) {
        if (!guide.orders(ranged) || guide.direction != first.direction) break;
        // In Java's numbers, the negative ones come after the others.
        if (guide.part.codec.kind.equals("signed")) {
          Object lowest = guide.part.term.compute.apply(Collections.singletonMap(ranged.name, ends[0]), 0);
          if (lowest == null || ((BigInteger) lowest).signum() < 0) break;
        }
        run.add(guide.part);
      }
      for (int at = 0; at < 2; at++) {
        Map<String, Object> end = Collections.singletonMap(ranged.name, ends[at]);
        try {
          if (ranged.get(end) != null) edges[first.direction > 0 ? at : 1 - at] = latin(join(buildKey(run, end, 0)));
        } catch (IllegalArgumentException outside) {
          // A bound that no key can hold leaves its side open.
        }
      }
      return edges;
    }
  }

  /** A range of rows that all start with head. Like all keys here, they are in latin strings. */
  private static final class Lane {
    String head;
    String start;
    String stop;
    int size;
    int most;
    boolean isDone;
    final Deque<Entry> entries = new ArrayDeque<>();
  }

  /** Reads lanes in growing chunks, so that no scanner is left open between calls. */
  private static final class Merge {
    final Scan scan;
    /** The parts that make up the heads. */
    final List<Part> fixed;
    final Entry after;
    final Filter columns;
    final List<Lane> unread = new ArrayList<>();
    final PriorityQueue<Lane> ready = new PriorityQueue<>((a, b) -> a.entries.getFirst().compareTo(b.entries.getFirst()));

    Merge(Scan scan, List<Part> fixed, Entry after, String first, String end) {
      this.scan = scan;
      this.fixed = fixed;
      this.after = after;
      columns = (first + end).isEmpty() ? null
          : new ColumnRangeFilter(first.isEmpty() ? null : latin(first), true, end.isEmpty() ? null : latin(end), false);
    }

    Entry nextMatch() throws IOException {
      Entry entry = next();
      while (entry != null && !scan.matches(entry.record)) entry = next();
      return entry;
    }

    Entry next() throws IOException {
      while (!unread.isEmpty()) {
        Lane lane = unread.get(unread.size() - 1);
        while (lane.entries.isEmpty() && !lane.isDone && isBefore(lane.start, lane.stop)) fill(lane);
        unread.remove(unread.size() - 1);
        if (!lane.entries.isEmpty()) ready.add(lane);
      }
      if (ready.isEmpty()) return null;
      Lane lane = ready.remove();
      unread.add(lane);
      return lane.entries.removeFirst();
    }

    void fill(Lane lane) throws IOException {
      List<Result> rows = scan.client.read(scan.view.order, lane.start, lane.stop, columns, lane.size);
      for (Result row : rows) {
        // A part with no terminator may be the start of a longer one.
        if (readKey(fixed, row.getRow(), new TreeMap<>()) == lane.head.length()) {
          for (Entry entry : scan.view.entries(lane.head, row)) {
            if (after == null || entry.compareTo(after) > 0) lane.entries.add(entry);
          }
        }
        lane.start = latin(row.getRow()) + "\0";
      }
      lane.isDone = rows.size() < lane.size;
      lane.size = Math.min(4 * lane.size, lane.most);
    }
  }

  /** A record. Its place in a scan is its row key after the lane's head, its column key, and that head. */
  private static final class Entry implements Comparable<Entry> {
    final String rest;
    final String column;
    final String head;
    final String row;
    final List<Cell> cells = new ArrayList<>();
    Map<String, Object> record;

    Entry(String rest, String column, String head) {
      this.rest = rest;
      this.column = column;
      this.head = head;
      row = head + rest;
    }

    Entry(String[] token) {
      this(unhex(token[1]), unhex(token[2]), unhex(token[3]));
    }

    static String unhex(String digits) {
      return latin(lowBytes(new BigInteger("0" + digits, 16), digits.length() / 2));
    }

    String spelled() {
      return "-" + latin(hex(latin(rest))) + "-" + latin(hex(latin(column))) + "-" + latin(hex(latin(head)));
    }

    @Override
    public int compareTo(Entry other) {
      if (!rest.equals(other.rest)) return rest.compareTo(other.rest);
      return column.equals(other.column) ? head.compareTo(other.head) : column.compareTo(other.column);
    }
  }

  /** What a part does for a scan. */
  private static final class Guide {
    Part part;
    /** 1 if its bytes rise with its field, and -1 if they fall. */
    int direction;
    /** The number of values of a bucket or cycle. */
    int spread;
    /** If it reads only periods of this field, a look every stepMs finds them all. */
    Field periodic;
    long stepMs;

    boolean orders(Field field) {
      return direction != 0 && part.term.fields.get(0) == field;
    }
  }

  /** A key order, with the fields that it gives and the settings that its bytes depend on. */
  private static final class View {
    KeyOrder order;
    List<Field> held;
    List<Field> required;
    List<Guide> guides;
    List<String> settings;
    final List<Field> identity = new ArrayList<>();

    boolean hasRole(String role) {
      return guides.stream().anyMatch(guide -> guide.part.term.role.equals(role));
    }

    Field field(String name) {
      for (Field field : held) {
        if (field.name.equals(name)) return field;
      }
      throw new IllegalArgumentException(order.table + " stores no field " + name);
    }

    void checkValues(Map<String, ?> record) {
      record.forEach((name, value) -> checkValue(field(name), value));
    }

    List<Entry> entries(String head, Result result) {
      String rest = latin(result.getRow()).substring(head.length());
      Map<String, Entry> groups = new TreeMap<>();
      for (org.apache.hadoop.hbase.Cell found : result.rawCells()) {
        Cell cell = new Cell(CellUtil.cloneFamily(found), CellUtil.cloneQualifier(found), CellUtil.cloneValue(found));
        try {
          String prefix = latin(cell.qualifier).substring(0, readKey(order.columnParts, cell.qualifier, new TreeMap<>()));
          groups.computeIfAbsent(prefix, column -> new Entry(rest, column, head)).cells.add(cell);
        } catch (RuntimeException misfit) {
          if (order.columns.stream().anyMatch(column -> Arrays.equals(column.family, cell.family))) throw misfit;
        }
      }
      List<Entry> entries = new ArrayList<>();
      for (Entry entry : groups.values()) {
        for (Map<String, Object> read : order.read(result.getRow(), entry.cells)) {
          for (Field field : required) {
            if (read.get(field.name) == null) throw new IllegalArgumentException("no cell of " + escape(result.getRow()) + " holds " + field.name);
          }
          entry.record = new LinkedHashMap<>();
          for (Field field : held) entry.record.put(field.name, read.get(field.name));
          entries.add(entry);
        }
      }
      return entries;
    }
  }

  private static final class ClosedList {
    Field field;
    List<byte[]> allowed;

    boolean admits(Map<String, ?> record) {
      Object value = field.get(record);
      return value == null || allowed.stream().anyMatch(each -> Arrays.equals(each, field.toJava(value)));
    }
  }

  /** A design in the form that Rowhouse stores, flattened to names such as fields.id.type. */
  private static final class Settings {
    static final String STRING = "\"(?:[^\"\\\\]++|\\\\.)*+\"|'[^']*'";
    static final Pattern WORD = Pattern.compile(STRING + "|[\\w-]+");
    static final Pattern PAIR = Pattern.compile("(" + WORD + ") = (" + WORD + "|\\[(?:" + STRING + "|[^\\]\"'])*+\\]|\\{)");
    final Map<String, List<String>> values = new TreeMap<>();

    Settings(String text) {
      String section = "";
      for (String line : text.split("\n")) {
        if (line.startsWith("[")) {
          section = String.join(".", words(line)) + ".";
          continue;
        }
        String place = section;
        for (Matcher pair = PAIR.matcher(line); pair.find(); ) {
          String path = place + words(pair.group(1)).get(0);
          if (pair.group(2).equals("{")) place = path + ".";
          else values.put(path + (place.equals("fields.") ? ".type" : place.equals("copies.") ? ".key" : ""), words(pair.group(2)));
        }
      }
      new TreeMap<>(values).forEach((name, listed) -> {
        if (!name.startsWith("families.") || !name.endsWith(".fields")) return;
        for (String each : listed) values.put("fields." + each + ".family", listed(name.substring(9, name.length() - 7)));
      });
      for (String field : fields()) values.put(field + "optional", listed("" + values.get(field + "type").get(0).contains("?")));
    }

    static List<String> words(String text) {
      List<String> words = new ArrayList<>();
      for (Matcher word = WORD.matcher(text); word.find(); ) {
        int quotes = "\"'".indexOf(text.charAt(word.start())) < 0 ? 0 : 1;
        words.add(text.substring(word.start() + quotes, word.end() - quotes));
      }
      return words;
    }

    boolean has(String name) {
      return values.containsKey(name);
    }

    /** What the names of each field's settings start with. */
    Set<String> fields() {
      Set<String> fields = new TreeSet<>();
      for (String name : values.keySet()) {
        if (name.endsWith(".type")) fields.add(name.substring(0, name.length() - 4));
      }
      return fields;
    }

    /** In one spelling. "row" is the key that clients see, and "key" has no salt in front. */
    String get(String name) {
      String last = name.substring(name.lastIndexOf('.') + 1);
      String path = !name.equals("row") ? name : has("client_key") ? "client_key" : "key";
      int usual = listed("layout", "separator", "zone", "family").indexOf(last);
      String text = has(path) ? String.join(",", new TreeSet<>(values.get(path))) : listed("none", "binary", "-", "UTC", "d").get(usual + 1);
      if (listed("row", "key", "type").contains(last)) text = text.replaceAll("('[^']*'|\"[^\"]*\")|[\\s?]", "$1").replaceAll("[\"\\\\]", "");
      return name.equals("key") ? text.replaceFirst("^salt\\(\\d+\\),", "") : text;
    }
  }

  private static boolean isBefore(String key, String stop) {
    return stop.isEmpty() || key.compareTo(stop) < 0;
  }

  private static int compare(Field field, Object a, Object b) {
    if (field.is("text") || field.is("bytes")) return latin(field.toJava(a)).compareTo(latin(field.toJava(b)));
    return field.ordinal(a).compareTo(field.ordinal(b));
  }

  /** A time that is finer than its field is rounded up, which selects the same records. */
  private static Object bound(Field field, Object given) {
    Object value = field.is("datetime") && given instanceof Instant
        ? instantAt(seconds((Instant) given).setScale(field.size, RoundingMode.CEILING)) : given;
    checkValue(field, value);
    if (!field.is("float") || value == null) return value;
    return ((Number) value).doubleValue() + 0.0;
  }

  private static void checkValue(Field field, Object given) {
    if (given == null) return;
    int kind = listed("bytes", "int", "float", "decimal", "bool", "date", "datetime").indexOf(field.kind);
    Class<?>[] types = {String.class, byte[].class, Number.class, Number.class, Number.class, Boolean.class, LocalDate.class, Instant.class};
    require(types[kind + 1].isInstance(given), field.name + " takes " + types[kind + 1].getSimpleName() + ", not " + given.getClass().getSimpleName());
    Object value = field.get(Collections.singletonMap(field.name, given));
    if (value == null) return;
    try {
      field.toJava(value);
      if (field.is("decimal")) require(field.ordinal(value).abs().toString().length() <= 38, field.name + " is out of range");
      if (field.is("date") || field.is("datetime")) {
        Instant time = field.instant(value);
        int beyond = field.is("date") ? 0 : 18 * 3600;
        require(!time.isBefore(FIRST.minusSeconds(beyond)) && !time.isAfter(LAST.plusSeconds(beyond)), field.name + " is out of range");
      }
    } catch (ArithmeticException | DateTimeException | NumberFormatException unfit) {
      throw new IllegalArgumentException(field.name + " cannot hold " + given, unfit);
    }
  }

  private static DesignException stale(String difference) {
    return new DesignException(TABLE.table + " has another design than this class: " + difference + "; run `rowhouse emit` on the table's design again");
  }

  private static Guide guide(KeyOrder order, int at, int direction, int spread, Field periodic, long stepMs) {
    Guide guide = new Guide();
    guide.part = at < order.rowParts.size() ? order.rowParts.get(at) : order.columnParts.get(at - order.rowParts.size());
    guide.direction = direction;
    guide.spread = spread;
    guide.periodic = periodic;
    guide.stepMs = stepMs;
    return guide;
  }

  private static View view(KeyOrder order, List<Field> held, List<Field> required, List<Guide> guides, List<String> settings) {
    View view = new View();
    view.order = order;
    view.held = held;
    view.required = required;
    view.guides = guides;
    view.settings = settings;
    for (Field field : held) {
      if (guides.stream().anyMatch(guide -> guide.part.term.fields.contains(field))) view.identity.add(field);
    }
    return view;
  }

  private static ClosedList closed(Field field, List<byte[]> allowed) {
    ClosedList list = new ClosedList();
    list.field = field;
    list.allowed = allowed;
    return list;
  }
