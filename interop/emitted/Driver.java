import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Instant;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Answers the requests that main.rs describes, with the emitted classes. */
public final class Driver {
  public static void main(String[] arguments) throws Exception {
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line; (line = requests.readLine()) != null; ) {
      String[] words = line.split(" ");
      Class<?> design = Class.forName("Design" + words[1]);
      boolean isScan = words[0].equals("scan");
      List<String> answer = isScan ? scan(design, words) : put(design, words);
      System.out.println(String.join(" ", answer));
    }
  }

  private static List<String> scan(Class<?> design, String[] words) throws Exception {
    List<String> answer = new ArrayList<>();
    Object table = design.getField("TABLE").get(null);
    for (Object range : (List<?>) call(table, "ranges", record(design, words, 2))) {
      answer.add(hex(member(range, "start")) + ".." + hex(member(range, "stop")));
    }
    return answer;
  }

  private static List<String> put(Class<?> design, String[] words) throws Exception {
    Object copy = ((Map<?, ?>) design.getField("COPIES").get(null)).get(words[2]);
    Object order = copy == null ? design.getField("TABLE").get(null) : copy;
    Map<String, Object> record = record(design, words, 4);
    List<String> answer = new ArrayList<>();
    Object row;
    List<?> cells;
    try {
      row = call(order, "rowKey", record, Integer.parseInt(words[3]));
      cells = (List<?>) call(order, "cells", record, Integer.parseInt(words[3]));
    } catch (InvocationTargetException failure) {
      if (!(failure.getCause() instanceof IllegalArgumentException)) throw failure;
      answer.add("refused");
      return answer;
    }
    answer.add(call(order, "tableName", record) + " " + hex(row));
    for (Object cell : cells) {
      answer.add(hex(member(cell, "family")) + ":" + hex(member(cell, "qualifier")) + "=" + hex(member(cell, "value")));
    }
    for (Object read : (List<?>) call(order, "read", row, cells)) {
      for (Object value : ((Map<?, ?>) read).values()) answer.add(word(value));
    }
    return answer;
  }

  private static Map<String, Object> record(Class<?> design, String[] words, int first) throws Exception {
    Map<String, Object> record = new HashMap<>();
    for (Object field : (List<?>) design.getField("FIELDS").get(null)) {
      String word = words[first++];
      if (!word.equals("?")) record.put((String) member(field, "name"), value(word));
    }
    return record;
  }

  static Object value(String word) {
    String text = word.substring(1);
    switch (word.charAt(0)) {
      case 's': return new String(bytes(text), UTF_8);
      case 'x': return bytes(text);
      case 'i': return Long.parseLong(text);
      case 'f': return Double.longBitsToDouble(Long.parseLong(text));
      case 'm': return new BigDecimal(text);
      case 'y': return Boolean.parseBoolean(text);
      case 'd': return LocalDate.ofEpochDay(Long.parseLong(text));
      case 't':
        BigInteger[] parts = new BigInteger(text).divideAndRemainder(BigInteger.TEN.pow(9));
        return Instant.ofEpochSecond(parts[0].longValue(), parts[1].longValue());
      default: return null;
    }
  }

  static String word(Object value) {
    if (value instanceof String) return "s" + hex(((String) value).getBytes(UTF_8));
    if (value instanceof byte[]) return "x" + hex(value);
    if (value instanceof Long) return "i" + value;
    if (value instanceof Double) return "f" + Double.doubleToLongBits((Double) value);
    if (value instanceof BigDecimal) return "m" + ((BigDecimal) value).toPlainString();
    if (value instanceof Boolean) return "y" + value;
    if (value instanceof LocalDate) return "d" + ((LocalDate) value).toEpochDay();
    if (value == null) return "-";
    BigInteger seconds = BigInteger.valueOf(((Instant) value).getEpochSecond());
    return "t" + seconds.multiply(BigInteger.TEN.pow(9)).add(BigInteger.valueOf(((Instant) value).getNano()));
  }

  /** Each design is a class of its own, so only reflection reaches them all. */
  static Object call(Object target, String name, Object... arguments) throws Exception {
    for (Method method : target.getClass().getMethods()) {
      if (method.getName().equals(name) && method.getParameterCount() == arguments.length) {
        return method.invoke(target, arguments);
      }
    }
    throw new NoSuchMethodException(name);
  }

  static Object member(Object target, String name) throws Exception {
    return target.getClass().getField(name).get(target);
  }

  static String hex(Object data) {
    StringBuilder text = new StringBuilder();
    for (byte b : (byte[]) data) text.append(Character.forDigit(b >> 4 & 15, 16)).append(Character.forDigit(b & 15, 16));
    return text.toString();
  }

  static byte[] bytes(String hex) {
    byte[] data = new byte[hex.length() / 2];
    for (int at = 0; at < data.length; at++) data[at] = (byte) Integer.parseInt(hex.substring(2 * at, 2 * at + 2), 16);
    return data;
  }
}
