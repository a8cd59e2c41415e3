import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.MathContext;
import java.math.RoundingMode;
import java.nio.ByteBuffer;
import java.nio.charset.Charset;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeParseException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/**
 * Builds and reads the keys and cells of one Rowhouse design. Written by {@code rowhouse emit}.
 *
 * <p>A record is a map from field names to values: String for text and digits, byte[], Long (or
 * any whole Number), Double, BigDecimal, Boolean, LocalDate and Instant. Null is a missing value.
 *
 * <pre>{@code
 * Put put = new Put(TABLE.rowKey(record, 0));
 * for (Cell cell : TABLE.cells(record, 0)) put.addColumn(cell.family, cell.qualifier, cell.value);
 * for (Range range : TABLE.ranges(known)) new Scan().withStartRow(range.start).withStopRow(range.stop);
 * }</pre>
 *
 * <p>Without {@code rowhouse serve}, a record must also be written to each of COPIES, with the expiry
 * that DESIGN.expiresAt gives.
 */
public final class Keys {
  private static final Instant FIRST = Instant.parse("0001-01-01T00:00:00Z");
  private static final Instant LAST = Instant.parse("9999-12-31T23:59:59.999999999Z");
  private static final List<String> UNIX = Arrays.asList("unix", "unix_ms", "unix_us", "unix_ns");
  private static final List<String> UNITS =
      Arrays.asList("year", "month", "day", "hour", "minute", "second");
  private static final int OWN_END = -1;
  private static final int TRAILER_END = -2;

  // The design goes here.

  private Keys() {}

  /** A column's value. */
  public static final class Cell {
    public final byte[] family;
    public final byte[] qualifier;
    public final byte[] value;

    public Cell(byte[] family, byte[] qualifier, byte[] value) {
      this.family = family;
      this.qualifier = qualifier;
      this.value = value;
    }
  }

  /** The rows from start up to stop. An empty stop is the end of the table. */
  public static final class Range {
    public final byte[] start;
    public final byte[] stop;

    private Range(byte[] start, byte[] stop) {
      this.start = start;
      this.stop = stop;
    }
  }

  /** What the table and its copies share. */
  public static final class Design {
    private List<Field> fields;
    private Term tablePer;
    private Field timeField;
    private long ttlMs;

    private Design() {}

    /** When a record expires, or null. If the design has a time field, set that TTL on its cells. */
    public Instant expiresAt(Map<String, ?> record, Instant written) {
      Object time = timeField == null ? null : timeField.get(record);
      Instant start = time == null ? written : timeField.instant(time);
      return ttlMs == 0 ? null : Instant.ofEpochMilli(start.toEpochMilli() + ttlMs);
    }
  }

  /** The records under one key: the table itself, or a copy. */
  public static final class KeyOrder {
    private Design design;
    private String name;
    private String table;
    private List<Part> rowParts;
    private List<Part> columnParts;
    private List<Column> columns;

    private KeyOrder() {}

    /** The physical table, which under table_per depends on the record. */
    public String tableName(Map<String, ?> record) {
      if (design.tablePer == null) return table;
      String label = design.tablePer.compute.apply(record, 0).toString();
      return table + "__" + padded(label, label.length() + label.length() % 2);
    }

    /** The number tells identical records apart under unique(), and is otherwise ignored. */
    public byte[] rowKey(Map<String, ?> record, int number) {
      byte[] row = join(buildKey(rowParts, record, number));
      require(row.length >= 1 && row.length <= 32_767, "a row key has 1 to 32767 bytes");
      return row;
    }

    /** The cells to put. */
    public List<Cell> cells(Map<String, ?> record, int number) {
      byte[] prefix = join(buildKey(columnParts, record, number));
      boolean alone = columns.stream().allMatch(c -> c.source == null || c.source.get(record) == null);
      List<Cell> cells = new ArrayList<>();
      for (Column column : columns) {
        Object value = column.source == null ? null : column.source.get(record);
        boolean marks = column.presence.equals("always") || column.presence.equals("when alone") && alone;
        if (value != null || marks) {
          byte[] data = value == null ? new byte[0] : column.source.toCell(value);
          cells.add(new Cell(column.family.clone(), join(prefix, column.qualifier), data));
        }
      }
      return cells;
    }

    /** The records of a row, from the newest version of its cells. A wide row has many. */
    public List<Map<String, Object>> read(byte[] row, List<Cell> cells) {
      Map<String, Object> shared = new LinkedHashMap<>();
      for (Field field : design.fields) shared.put(field.name, null);
      require(readKey(rowParts, row, shared) == row.length, escape(row) + " is longer than the key");
      Map<String, Map<String, Object>> records = new TreeMap<>();
      if (columnParts.isEmpty()) records.put("", shared);
      for (Cell cell : cells) {
        if (columns.stream().noneMatch(c -> Arrays.equals(c.family, cell.family))) continue;
        Map<String, Object> own = new LinkedHashMap<>(shared);
        int length = readKey(columnParts, cell.qualifier, own);
        String qualifier = latin(cell.qualifier);
        Map<String, Object> record = records.computeIfAbsent(qualifier.substring(0, length), k -> own);
        for (Column column : columns) {
          boolean same = latin(column.qualifier).equals(qualifier.substring(length));
          if (same && column.source != null && Arrays.equals(column.family, cell.family)) {
            record.put(column.source.name, column.source.fromCell(cell.value));
          }
        }
      }
      return new ArrayList<>(records.values());
    }

    /**
     * The scans for the rows that start with the known fields. It uses as many parts of the key as
     * those fields give, and tries every value of a bucket that they leave open.
     */
    public List<Range> ranges(Map<String, ?> known) {
      return ranges(known, rowParts.size());
    }

    /** The same, with at most this many parts. */
    public List<Range> ranges(Map<String, ?> known, int parts) {
      for (String name : known.keySet()) {
        require(design.fields.stream().anyMatch(f -> f.name.equals(name)), "there is no field " + name);
      }
      List<Part> used = new ArrayList<>();
      for (Part part : rowParts) {
        if (used.size() == parts || !part.term.isKnown(known) && part.term.buckets == 0) break;
        used.add(part);
      }
      boolean exact = used.size() == rowParts.size();
      boolean whole = exact && used.stream().allMatch(part -> part.term.isKnown(known));
      List<String> prefixes = new ArrayList<>(listed(""));
      for (int at = 0; at < used.size(); at++) {
        Part part = used.get(at);
        String role = part.term.role;
        List<byte[]> choices = new ArrayList<>();
        if (part.term.isKnown(known) && !role.equals("random") && (whole || !role.equals("salt"))) {
          choices.add(whole ? buildKey(used, known, 0)[at] : part.encode(known, 0));
        } else {
          for (int n = 0; n < part.term.buckets; n++) {
            choices.add(part.write(role.equals("spelled") ? latin("" + n) : BigInteger.valueOf(n)));
          }
        }
        List<String> longer = new ArrayList<>();
        for (String prefix : prefixes) choices.forEach(choice -> longer.add(prefix + latin(choice)));
        prefixes = longer;
      }
      Collections.sort(prefixes);
      List<Range> ranges = new ArrayList<>();
      for (String prefix : prefixes) {
        int last = ranges.size() - 1;
        boolean touches = last >= 0 && latin(ranges.get(last).stop).equals(prefix);
        byte[] start = touches ? ranges.remove(last).start : latin(prefix);
        ranges.add(new Range(start, exact ? latin(prefix + "\0") : afterPrefix(latin(prefix))));
      }
      return ranges;
    }
  }

  /** A field of the design. */
  public static final class Field {
    public final String name;
    private final String kind;
    /** An int's bytes, or the number of digits: in all, or after the point or the second. */
    private int size;
    private String stored;
    private ZoneId zone;
    private boolean later;

    private Field(String name, String kind) {
      this.name = name;
      this.kind = kind;
    }

    private boolean is(String other) {
      return kind.equals(other);
    }

    private Object get(Map<String, ?> record) {
      Object value = record.get(name);
      if (value == null || "".equals(value) || is("bytes") && ((byte[]) value).length == 0) return null;
      if (is("digits")) {
        require(((String) value).matches("[0-9]{" + size + "}"), name + " must have " + size + " digits");
      }
      if (!is("float")) return value;
      double number = ((Number) value).doubleValue() + 0.0;
      require(!Double.isNaN(number), name + " must not be NaN");
      return number;
    }

    /** The value's place in the order of its type. */
    private BigInteger ordinal(Object value) {
      switch (kind) {
        case "datetime":
          BigDecimal units = seconds((Instant) value).movePointRight(size).stripTrailingZeros();
          require(units.scale() <= 0, name + " would have to be rounded");
          return units.toBigInteger();
        case "date":
          return BigInteger.valueOf(((LocalDate) value).toEpochDay());
        case "bool":
          return (Boolean) value ? BigInteger.ONE : BigInteger.ZERO;
        case "float":
          long bits = Double.doubleToLongBits((Double) value);
          return new BigInteger(Long.toUnsignedString(bits < 0 ? ~bits : bits ^ Long.MIN_VALUE));
        default:
          BigDecimal number = new BigDecimal(value.toString());
          return number.movePointRight(is("decimal") ? size : 0).toBigIntegerExact();
      }
    }

    private Object valueAt(BigInteger ordinal) {
      long low = ordinal.longValue();
      switch (kind) {
        case "datetime": return instantAt(new BigDecimal(ordinal, size));
        case "date": return LocalDate.ofEpochDay(low);
        case "bool": return low != 0;
        case "float": return Double.longBitsToDouble(low < 0 ? low ^ Long.MIN_VALUE : ~low);
        case "decimal": return new BigDecimal(ordinal, size);
        case "digits": return padded(ordinal.toString(), size);
        default: return low;
      }
    }

    /** A date stands for the start of its day in UTC. */
    private Instant instant(Object value) {
      if (is("date")) return ((LocalDate) value).atStartOfDay(ZoneOffset.UTC).toInstant();
      return (Instant) valueAt(ordinal(value));
    }

    /** As HBase's Bytes.toBytes gives it. */
    private byte[] toJava(Object value) {
      switch (kind) {
        case "text": case "digits": return ((String) value).getBytes(UTF_8);
        case "bytes": return ((byte[]) value).clone();
        case "float": return ByteBuffer.allocate(8).putDouble((Double) value).array();
        case "bool": return new byte[] {(byte) ((Boolean) value ? -1 : 0)};
        case "decimal": return join(lowBytes(BigInteger.valueOf(size), 4), ordinal(value).toByteArray());
        default:
          if (is("datetime") && size == 9) {
            Instant time = (Instant) value;
            return ByteBuffer.allocate(12).putLong(time.toEpochMilli()).putInt(time.getNano() % 1_000_000).array();
          }
          int length = is("date") ? 4 : is("datetime") ? 8 : size;
          require(ordinal(value).bitLength() < 8 * length, name + " is out of range");
          return lowBytes(ordinal(value), length);
      }
    }

    private Object fromJava(byte[] data) {
      ByteBuffer buffer = ByteBuffer.wrap(data);
      switch (kind) {
        case "text": case "digits": return new String(data, UTF_8);
        case "bytes": return data;
        case "float": return data.length == 4 ? (double) buffer.getFloat() : buffer.getDouble();
        case "decimal": return new BigDecimal(new BigInteger(cut(data, 4, data.length)), buffer.getInt());
        default:
          if (is("datetime") && size == 9) return Instant.ofEpochMilli(buffer.getLong()).plusNanos(buffer.getInt());
          return valueAt(new BigInteger(data));
      }
    }

    /** As {@code rowhouse query} prints it. */
    private byte[] toText(Object value, ZoneId in) {
      switch (kind) {
        case "datetime":
          ZonedDateTime local = instant(value).atZone(in);
          for (int hours : new int[] {0, 18, -18}) {
            if (local.getYear() < 1 || local.getYear() > 9999) local = local.withZoneSameInstant(ZoneOffset.ofHours(hours));
          }
          String fraction = local.getNano() == 0 ? "" : ".SSSSSSSSS".substring(0, 1 + size);
          return latin(format("uuuu-MM-dd'T'HH:mm:ss" + fraction + "XXXXX", local));
        case "float": return latin(shortest((Double) value));
        case "bytes": return latin(escape((byte[]) value));
        case "decimal": return latin(new BigDecimal(ordinal(value), size).toPlainString());
        case "int": return latin(ordinal(value).toString());
        default: return value.toString().getBytes(UTF_8);
      }
    }

    private Object fromText(byte[] data) {
      String text = new String(data, UTF_8);
      switch (kind) {
        case "datetime":
          try {
            return OffsetDateTime.parse(text.replace(' ', 'T')).toInstant();
          } catch (DateTimeParseException noOffset) {
            return inZone(LocalDateTime.parse(text.replace(' ', 'T'))).toInstant();
          }
        case "date": return LocalDate.parse(text);
        case "bool": return text.matches("(?i)true|t|yes|y|1");
        case "float": return Double.parseDouble(text.replaceFirst("Inf$", "Infinity"));
        case "bytes": return unescape(data);
        case "decimal": return new BigDecimal(text);
        case "int": return Long.parseLong(text);
        default: return text;
      }
    }

    private ZonedDateTime inZone(LocalDateTime local) {
      return later ? local.atZone(zone).withLaterOffsetAtOverlap() : local.atZone(zone);
    }

    private byte[] toCell(Object value) {
      if (stored.equals("java")) return toJava(value);
      if (stored.equals("text")) return toText(value, zone);
      ZonedDateTime local = is("date") ? ((LocalDate) value).atStartOfDay(zone) : instant(value).atZone(zone);
      String text = stored;
      if (UNIX.contains(stored)) {
        BigDecimal count = seconds(local.toInstant()).movePointRight(3 * UNIX.indexOf(stored));
        text = count.stripTrailingZeros().toPlainString();
      }
      for (String pair : "Yuuuu mMM ddd HHH Mmm Sss".split(" ")) {
        text = text.replace("%" + pair.charAt(0), format(pair.substring(1), local));
      }
      byte[] data = text.getBytes(UTF_8);
      require(fromCell(data).equals(value), "the format of " + name + " cannot hold " + value);
      return data;
    }

    private Object fromCell(byte[] data) {
      if (data.length == 0) return null;
      if (stored.equals("java")) return fromJava(data);
      if (stored.equals("text")) return fromText(data);
      String text = new String(data, UTF_8);
      ZonedDateTime time;
      if (UNIX.contains(stored)) {
        time = instantAt(new BigDecimal(text).movePointLeft(3 * UNIX.indexOf(stored))).atZone(zone);
      } else {
        int[] parts = {1970, 1, 1, 0, 0, 0};
        for (int at = 0, read = 0; at < stored.length(); at++) {
          int unit = stored.charAt(at) == '%' ? "YmdHMS".indexOf(stored.charAt(++at)) : -1;
          int width = unit < 0 ? 1 : unit == 0 ? 4 : 2;
          if (unit >= 0) parts[unit] = Integer.parseInt(text.substring(read, read + width));
          read += width;
        }
        time = inZone(LocalDateTime.of(parts[0], parts[1], parts[2], parts[3], parts[4], parts[5]));
      }
      return is("date") ? time.toLocalDate() : time.toInstant();
    }
  }

  /** A function of a record and its unique() number, to a BigInteger, a byte[] or null. */
  private static final class Term {
    final List<Field> fields;
    final BiFunction<Map<String, ?>, Integer, Object> compute;
    /** Gives back the value of the one field, if the term loses nothing of it. */
    UnaryOperator<Object> undo;
    int buckets;
    String role = "";

    Term(List<Field> fields, BiFunction<Map<String, ?>, Integer, Object> compute) {
      this.fields = fields;
      this.compute = compute;
    }

    boolean isKnown(Map<String, ?> known) {
      return !role.equals("unique") && fields.stream().allMatch(field -> known.containsKey(field.name));
    }
  }

  private static final class Codec {
    final String kind;
    final int width;
    BigInteger low = BigInteger.ZERO;
    BigInteger high;

    Codec(String kind, int width) {
      this.kind = kind;
      this.width = width;
    }
  }

  private static final class Column {
    byte[] family;
    byte[] qualifier;
    Field source;
    String presence;
  }

  /** One part of a key: a flag if its field may be missing, a body, and a trailer. */
  private static final class Part {
    String label;
    Term term;
    Codec codec;
    String absence;
    boolean descending;
    boolean inHex;
    int end;
    byte[] trailer;

    byte[] encode(Map<String, ?> record, int number) {
      return write(term.compute.apply(record, number));
    }

    byte[] write(Object scalar) {
      require(scalar != null || !absence.equals("never"), label + " needs a value");
      byte[] data = !absence.equals("flag") ? body(scalar)
          : scalar == null ? directed(new byte[] {0}) : join(directed(new byte[] {1}), body(scalar));
      byte[] spelled = inHex ? hex(data) : data;
      byte[] whole = join(spelled, trailer);
      boolean clear = end != TRAILER_END || latin(whole).indexOf(latin(trailer)) == spelled.length;
      require(clear, label + " must not hold the separator");
      return whole;
    }

    byte[] body(Object scalar) {
      if (!(scalar instanceof BigInteger)) {
        String data = scalar == null ? "" : latin((byte[]) scalar);
        if (codec.kind.equals("terminated")) data = data.replace("\1", "\1\2").replace("\0", "\1\1") + "\0";
        return directed(latin(data));
      }
      BigInteger number = (BigInteger) scalar;
      require(number.compareTo(codec.low) >= 0 && number.compareTo(codec.high) <= 0, label + " is out of range");
      if (codec.kind.equals("digits")) {
        return latin(padded((descending ? codec.high.subtract(number) : number).toString(), codec.width));
      }
      return directed(lowBytes(codec.kind.equals("signed") ? number : number.subtract(codec.low), codec.width));
    }

    byte[] directed(byte[] data) {
      byte[] result = data.clone();
      for (int at = 0; descending && at < result.length; at++) result[at] = (byte) ~result[at];
      return result;
    }

    /** The length of the flag and body at the start of rest. */
    int measure(String rest) {
      if (end != OWN_END) return end == TRAILER_END ? rest.indexOf(latin(trailer)) : rest.length() - end;
      String zero = latin(inHex ? hex(directed(new byte[1])) : directed(new byte[1]));
      int step = zero.length();
      if (codec.width == 0) {
        int at = 0;
        while (at < rest.length() && !rest.startsWith(zero, at)) at += step;
        return at + step;
      }
      if (absence.equals("flag")) return rest.startsWith(zero) ? step : (codec.width + 1) * step;
      return codec.width * step;
    }

    Object read(byte[] spelled) {
      byte[] data = inHex ? lowBytes(new BigInteger("0" + latin(spelled), 16), spelled.length / 2) : spelled;
      if (absence.equals("flag")) {
        if (directed(data)[0] == 0) return null;
        data = cut(data, 1, data.length);
      }
      if (codec.kind.equals("digits") && data.length > 0) {
        BigInteger number = new BigInteger(latin(data));
        return descending ? codec.high.subtract(number) : number;
      }
      data = directed(data);
      if (codec.kind.equals("signed")) return new BigInteger(data);
      if (codec.kind.equals("unsigned")) return new BigInteger(1, data).add(codec.low);
      if (codec.kind.equals("terminated")) {
        ByteArrayOutputStream plain = new ByteArrayOutputStream();
        for (int at = 0; at < data.length - 1; at++) plain.write(data[at] == 1 ? data[++at] - 1 : data[at]);
        data = plain.toByteArray();
      }
      return data.length == 0 ? null : data;
    }
  }

  private static byte[][] buildKey(List<Part> parts, Map<String, ?> record, int number) {
    byte[][] pieces = parts.stream().map(part -> part.encode(record, number)).toArray(byte[][]::new);
    for (Part part : parts) {
      if (part.term.role.equals("salt") || part.term.role.equals("random")) {
        byte[][] others = parts.stream().filter(p -> p != part).map(p -> p.encode(record, 0)).toArray(byte[][]::new);
        pieces[parts.indexOf(part)] = part.write(BigInteger.valueOf(murmur3(join(others)) % part.term.buckets));
      }
    }
    return pieces;
  }

  /** Puts what the key at the start of data holds into the record, and returns its length. */
  private static int readKey(List<Part> parts, byte[] data, Map<String, Object> record) {
    String text = latin(data);
    int at = 0;
    for (Part part : parts) {
      int end = at + part.measure(text.substring(at));
      require(end >= at && text.startsWith(latin(part.trailer), end), "the key has no valid " + part.label);
      if (part.term.undo != null) {
        Object scalar = part.read(cut(data, at, end));
        record.put(part.term.fields.get(0).name, scalar == null ? null : part.term.undo.apply(scalar));
      }
      at = end + part.trailer.length;
    }
    return at;
  }

  private static Term ofField(Field source, UnaryOperator<Object> forward, UnaryOperator<Object> back) {
    Term plain = new Term(listed(source), (record, number) -> source.get(record));
    plain.undo = value -> value;
    return ofTerm(plain, forward, back);
  }

  private static Term ofTerm(Term inner, UnaryOperator<Object> forward, UnaryOperator<Object> back) {
    Term term = new Term(inner.fields, inner.compute.andThen(s -> s == null ? null : forward.apply(s)));
    if (back != null && inner.undo != null) term.undo = scalar -> inner.undo.apply(back.apply(scalar));
    return term;
  }

  private static Term ofTerms(List<Term> terms, Function<byte[], Object> digest, int buckets) {
    List<Field> fields = new ArrayList<>();
    terms.forEach(term -> fields.addAll(term.fields));
    Term term = new Term(fields, (record, number) -> digest.apply(join(
        terms.stream().map(t -> (byte[]) t.compute.apply(record, number)).filter(b -> b != null).toArray(byte[][]::new))));
    term.buckets = buckets;
    return term;
  }

  private static Term literal(byte[] data) {
    return new Term(listed(), (record, number) -> data);
  }

  private static Term ordinal(Field source) {
    return ofField(source, source::ordinal, number -> source.valueAt((BigInteger) number));
  }

  private static Term java(Field source) {
    return ofField(source, source::toJava, data -> source.fromJava((byte[]) data));
  }

  private static Term printed(Field source, String zone) {
    ZoneId rules = ZoneId.of(zone);
    return ofField(source, value -> source.toText(value, rules), data -> source.fromText((byte[]) data));
  }

  private static Term calendar(Field source) {
    int width = source.is("date") ? 8 : 14 + source.size;
    return ofField(
        source,
        value -> new BigInteger(label(source.instant(value)).substring(0, width)),
        number -> {
          String text = padded(number.toString(), width) + "000000000000000";
          LocalDate day = LocalDate.parse(text.substring(0, 8), DateTimeFormatter.BASIC_ISO_DATE);
          int clock = Integer.parseInt(text.substring(8, 14));
          long seconds = day.toEpochDay() * 86_400 + clock / 10_000 * 3600 + clock / 100 % 100 * 60 + clock % 100;
          return source.is("date") ? day : Instant.ofEpochSecond(seconds, Long.parseLong(text.substring(14, 23)));
        });
  }

  private static Term period(Field source, String unit, String zone, boolean elapsed, String numbering, int cycle) {
    ZoneId rules = source.is("date") ? ZoneOffset.UTC : ZoneId.of(zone);
    int depth = UNITS.indexOf(unit);
    return ofField(source, value -> {
      int offset = rules.getRules().getOffset(source.instant(value)).getTotalSeconds();
      Instant local = source.instant(value).plusSeconds(elapsed ? Math.floorMod(offset, 3600) : offset);
      local = local.isBefore(FIRST) ? FIRST : local.isAfter(LAST) ? LAST : local;
      ZonedDateTime civil = local.atZone(ZoneOffset.UTC);
      if (numbering.equals("printed")) return latin(format("uuuu-MM-dd'T'HH:mm:ss", civil).substring(0, 4 + 3 * depth));
      if (numbering.equals("label")) return new BigInteger(label(local).substring(0, 4 + 2 * depth));
      if (numbering.equals("month day")) return new BigInteger(label(local).substring(4, 8));
      long count = depth == 0 ? civil.getYear() - 1970
          : depth == 1 ? (civil.getYear() - 1970) * 12 + civil.getMonthValue() - 1
          : Math.floorDiv(local.getEpochSecond(), new long[] {86_400, 3600, 60, 1}[depth - 2]);
      return BigInteger.valueOf(cycle == 0 ? count : Math.floorMod(count, (long) cycle));
    }, null);
  }

  private static Term complement(Term inner) {
    UnaryOperator<Object> turn = number -> BigInteger.valueOf(Long.MAX_VALUE).subtract((BigInteger) number);
    return ofTerm(inner, turn, turn);
  }

  private static Term mirrored(int width, Term inner) {
    UnaryOperator<Object> turn =
        number -> new BigInteger(new StringBuilder(padded(number.toString(), width)).reverse().toString());
    return ofTerm(inner, turn, turn);
  }

  private static Term backwards(boolean byCharacter, Term inner) {
    Charset charset = byCharacter ? UTF_8 : ISO_8859_1;
    UnaryOperator<Object> turn =
        data -> new StringBuilder(new String((byte[]) data, charset)).reverse().toString().getBytes(charset);
    return ofTerm(inner, turn, turn);
  }

  private static Term spelled(Term inner) {
    Term term = ofTerm(inner, number -> latin(number.toString()), data -> new BigInteger(latin((byte[]) data)));
    term.buckets = inner.buckets;
    term.role = "spelled";
    return term;
  }

  private static Term encoded(Part inner) {
    return ofTerm(inner.term, inner::write, data -> inner.read((byte[]) data));
  }

  private static Term sliced(int first, int length, boolean padded, Term inner) {
    return ofTerm(inner, whole -> {
      byte[] data = (byte[]) whole;
      byte[] kept = cut(data, Math.min(first, data.length), Math.min(first + length, data.length));
      return padded ? Arrays.copyOf(kept, length) : kept;
    }, null);
  }

  private static Term md5(int first, int length, boolean inHex, List<Term> terms) {
    return ofTerms(terms, data -> {
      byte[] kept = cut(md5(data), first, first + length);
      return inHex ? hex(kept) : kept;
    }, 0);
  }

  private static Term bucket(int count, List<Part> parts) {
    List<Term> terms = new ArrayList<>();
    parts.forEach(part -> terms.add(new Term(part.term.fields, part::encode)));
    return ofTerms(terms, data -> BigInteger.valueOf(murmur3(data) % count), count);
  }

  private static Term hashcode(int count, String kind, List<Term> terms) {
    return ofTerms(terms, data -> {
      long code = data.length == 0 ? 0
          : kind.equals("string") ? new String(data, UTF_8).hashCode()
          : kind.equals("array") ? Arrays.hashCode(data)
          : data.length == 1 ? Boolean.hashCode(data[0] != 0)
          : data.length == 8 ? Long.hashCode(ByteBuffer.wrap(data).getLong())
          : new BigInteger(data).intValue();
      return BigInteger.valueOf(Math.abs(code) % count);
    }, count);
  }

  /** The key fills it in, from its other parts. */
  private static Term salt(int count, boolean isRandom) {
    Term term = new Term(listed(), (record, number) -> BigInteger.ZERO);
    term.buckets = count;
    term.role = isRandom ? "random" : "salt";
    return term;
  }

  private static Term unique(Design design, boolean inHex) {
    Map<String, Field> byName = new TreeMap<>();
    for (Field field : design.fields) {
      if (!field.stored.equals("timestamp")) byName.put(latin(field.name.getBytes(UTF_8)), field);
    }
    Term term = new Term(design.fields, (record, number) -> {
      List<byte[]> pieces = new ArrayList<>();
      byName.forEach((name, field) -> {
        if (field.get(record) == null) return;
        for (byte[] data : listed(latin(name), field.toJava(field.get(record)))) {
          pieces.add(join(lowBytes(BigInteger.valueOf(data.length), 4), data));
        }
      });
      byte[] digest = cut(md5(join(pieces.toArray(new byte[0][]))), 0, 8);
      byte[] both = join(digest, lowBytes(BigInteger.valueOf(number), 4));
      return inHex ? hex(both) : both;
    });
    term.role = "unique";
    return term;
  }

  private static Codec ranged(String kind, int width, BigInteger low, BigInteger high) {
    Codec codec = new Codec(kind, width);
    codec.low = low;
    codec.high = high;
    return codec;
  }

  private static Codec unsigned(BigInteger low, BigInteger high) {
    return ranged("unsigned", (Math.max(high.subtract(low).bitLength(), 1) + 7) / 8, low, high);
  }

  private static Codec signed(int width) {
    BigInteger low = BigInteger.valueOf(-1).shiftLeft(8 * width - 1);
    return ranged("signed", width, low, low.not());
  }

  private static Codec digits(int width) {
    return ranged("digits", width, BigInteger.ZERO, BigInteger.TEN.pow(width).subtract(BigInteger.ONE));
  }

  private static Codec fixed(int width) {
    return new Codec("fixed", width);
  }

  private static Codec terminated() {
    return new Codec("terminated", 0);
  }

  private static Codec bare() {
    return new Codec("bare", 0);
  }

  private static Field field(String name, String kind, int size, String stored, String zone, boolean later) {
    Field field = new Field(name, kind);
    field.size = size;
    field.stored = stored;
    field.zone = ZoneId.of(zone);
    field.later = later;
    return field;
  }

  private static Part part(
      String label, Term term, Codec codec, String absence, boolean descending, boolean inHex, int end, byte[] trailer) {
    Part part = new Part();
    part.label = label;
    part.term = term;
    part.codec = codec;
    part.absence = absence;
    part.descending = descending;
    part.inHex = inHex;
    part.end = end;
    part.trailer = trailer;
    return part;
  }

  private static Column column(byte[] family, byte[] qualifier, Field source, String presence) {
    Column column = new Column();
    column.family = family;
    column.qualifier = qualifier;
    column.source = source;
    column.presence = presence;
    return column;
  }

  private static Design design(List<Field> fields, Term tablePer, Field timeField, BigInteger ttlMs) {
    Design design = new Design();
    design.fields = fields;
    design.tablePer = tablePer;
    design.timeField = timeField;
    design.ttlMs = ttlMs.longValue();
    return design;
  }

  private static KeyOrder order(
      Design design, String name, String table, List<Part> rowParts, List<Part> columnParts, List<Column> columns) {
    KeyOrder order = new KeyOrder();
    order.design = design;
    order.name = name;
    order.table = table;
    order.rowParts = rowParts;
    order.columnParts = columnParts;
    order.columns = columns;
    return order;
  }

  private static Map<String, KeyOrder> named(KeyOrder... copies) {
    Map<String, KeyOrder> byName = new LinkedHashMap<>();
    for (KeyOrder copy : copies) byName.put(copy.name, copy);
    return Collections.unmodifiableMap(byName);
  }

  @SafeVarargs
  private static <T> List<T> listed(T... items) {
    List<T> list = new ArrayList<>();
    for (T item : items) list.add(item);
    return Collections.unmodifiableList(list);
  }

  /** For x86, 32 bits, seed 0, unsigned. */
  private static long murmur3(byte[] data) {
    int state = 0;
    for (int at = 0; at < data.length; at += 4) {
      int word = 0;
      for (int i = Math.min(at + 4, data.length) - 1; i >= at; i--) word = word << 8 | data[i] & 0xFF;
      state ^= Integer.rotateLeft(word * 0xCC9E2D51, 15) * 0x1B873593;
      if (at + 4 <= data.length) state = Integer.rotateLeft(state, 13) * 5 + 0xE6546B64;
    }
    state ^= data.length;
    state = (state ^ state >>> 16) * 0x85EBCA6B;
    state = (state ^ state >>> 13) * 0xC2B2AE35;
    return Integer.toUnsignedLong(state ^ state >>> 16);
  }

  private static byte[] md5(byte[] data) {
    try {
      return MessageDigest.getInstance("MD5").digest(data);
    } catch (NoSuchAlgorithmException missing) {
      throw new IllegalStateException(missing);
    }
  }

  /** The fewest digits that give the number back, which Double.toString does not always find. */
  private static String shortest(double number) {
    if (Double.isInfinite(number)) return number < 0 ? "-Inf" : "Inf";
    BigDecimal rounded;
    int precision = 0;
    do {
      rounded = new BigDecimal(number).round(new MathContext(++precision, RoundingMode.HALF_EVEN));
    } while (Double.parseDouble(rounded.toString()) != number);
    int exponent = rounded.precision() - rounded.scale() - 1;
    if (exponent < -4 || exponent >= 16) {
      return rounded.scaleByPowerOfTen(-exponent).stripTrailingZeros().toPlainString() + "e" + exponent;
    }
    return rounded.setScale(Math.max(1, rounded.stripTrailingZeros().scale())).toPlainString();
  }

  /** After the year 9999, the hours go on from 24. */
  private static String label(Instant local) {
    ZonedDateTime time = local.atZone(ZoneOffset.UTC);
    String hour = local.isAfter(LAST) ? "99991231" + (24 + time.getHour()) : format("uuuuMMddHH", time);
    return hour + format("mmssSSSSSSSSS", time);
  }

  private static BigDecimal seconds(Instant time) {
    return BigDecimal.valueOf(time.getNano(), 9).add(BigDecimal.valueOf(time.getEpochSecond()));
  }

  private static Instant instantAt(BigDecimal seconds) {
    return Instant.ofEpochSecond(seconds.longValue(), seconds.remainder(BigDecimal.ONE).movePointRight(9).longValueExact());
  }

  private static String format(String pattern, ZonedDateTime time) {
    return DateTimeFormatter.ofPattern(pattern, Locale.ROOT).format(time);
  }

  private static byte[] afterPrefix(byte[] prefix) {
    int length = prefix.length;
    while (length > 0 && prefix[length - 1] == -1) length--;
    byte[] stop = cut(prefix, 0, length);
    if (length > 0) stop[length - 1]++;
    return stop;
  }

  private static String escape(byte[] data) {
    StringBuilder text = new StringBuilder();
    for (byte b : data) text.append(b >= 32 && b < 127 && b != '\\' ? (char) b : String.format("\\x%02X", b));
    return text.toString();
  }

  private static byte[] unescape(byte[] text) {
    ByteArrayOutputStream data = new ByteArrayOutputStream();
    for (int at = 0; at < text.length; at++) {
      boolean escaped = text[at] == '\\' && at + 3 < text.length && text[at + 1] == 'x';
      data.write(escaped ? Integer.parseInt(latin(cut(text, at + 2, at + 4)), 16) : text[at]);
      if (escaped) at += 3;
    }
    return data.toByteArray();
  }

  private static byte[] hex(byte[] data) {
    return data.length == 0 ? data : latin(padded(new BigInteger(1, data).toString(16), 2 * data.length));
  }

  /** The last bytes of a number's two's complement. */
  private static byte[] lowBytes(BigInteger number, int length) {
    byte[] data = new byte[length];
    for (int at = 0; at < length; at++) data[at] = number.shiftRight(8 * (length - 1 - at)).byteValue();
    return data;
  }

  private static byte[] join(byte[]... pieces) {
    ByteArrayOutputStream whole = new ByteArrayOutputStream();
    for (byte[] piece : pieces) whole.write(piece, 0, piece.length);
    return whole.toByteArray();
  }

  private static byte[] cut(byte[] data, int from, int to) {
    return Arrays.copyOfRange(data, from, to);
  }

  private static String padded(String digits, int width) {
    return String.join("", Collections.nCopies(Math.max(0, width - digits.length()), "0")) + digits;
  }

  /** Bytes as a string of as many characters, which sorts and searches as they do. */
  private static String latin(byte[] data) {
    return new String(data, ISO_8859_1);
  }

  private static byte[] latin(String text) {
    return text.getBytes(ISO_8859_1);
  }

  private static BigInteger big(String digits) {
    return new BigInteger(digits);
  }

  private static void require(boolean condition, String problem) {
    if (!condition) throw new IllegalArgumentException(problem);
  }
}
