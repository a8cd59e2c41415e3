import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;

/**
 * Runs the emitted Java clients for test_clients.py, one request and one answer a line. A RECORD is
 * NAME=VALUE,... in the words of records.rs, and a dash is null.
 *
 * <pre>
 * CLASS open
 * CLASS put|get|delete RECORD
 * CLASS scan RECORD COPY FIELD START STOP LIMIT TOKEN
 * CLASS lanes RECORD COPY FIELD START STOP
 * </pre>
 */
public final class ClientDriver {
  private static final Map<String, Object> CLIENTS = new HashMap<>();

  public static void main(String[] arguments) throws Exception {
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    try (Connection connection = ConnectionFactory.createConnection()) {
      for (String line; (line = requests.readLine()) != null; ) {
        try {
          System.out.println("ok " + answer(connection, line.split(" ", -1)));
        } catch (InvocationTargetException failure) {
          Throwable cause = failure.getCause();
          System.out.println(cause.getClass().getSimpleName() + " " + ("" + cause.getMessage()).replace('\n', ' '));
        }
      }
    }
  }

  private static String answer(Connection connection, String[] words) throws Exception {
    if (words[1].equals("open")) {
      CLIENTS.put(words[0], Class.forName(words[0] + "$Client").getConstructor(Connection.class).newInstance(connection));
      return "";
    }
    Object client = CLIENTS.get(words[0]);
    Map<String, Object> record = new HashMap<>();
    for (String pair : words[2].split(",")) {
      if (!pair.isEmpty()) record.put(pair.split("=")[0], Driver.value(pair.split("=")[1]));
    }
    if (words.length == 3) return spelled(Driver.call(client, words[1], record));
    Object scan = words[3].equals("-") ? Driver.call(client, "scan", record) : Driver.call(client, "scan", record, words[3]);
    if (!words[4].equals("-")) scan = Driver.call(scan, "range", words[4], Driver.value(words[5]), Driver.value(words[6]));
    if (words[1].equals("lanes")) return lanes(scan);
    Object token = null;
    if (!words[7].equals("-")) {
      Object page = Driver.call(scan, "page", Integer.parseInt(words[7]), words[8].equals("-") ? null : words[8]);
      scan = Driver.member(page, "records");
      token = Driver.member(page, "token");
    }
    StringBuilder answer = new StringBuilder(token == null ? "-" : token.toString());
    for (Iterator<?> each = (Iterator<?>) Driver.call(scan, "iterator"); each.hasNext(); ) {
      answer.append(' ').append(spelled(each.next()));
    }
    return answer.toString();
  }

  /** The rows that a scan would read, which its results do not show. */
  private static String lanes(Object scan) throws Exception {
    Method plan = Arrays.stream(scan.getClass().getDeclaredMethods()).filter(it -> it.getName().equals("merge")).findAny().get();
    plan.setAccessible(true);
    List<String> ends = new ArrayList<>();
    for (Object lane : (List<?>) hidden(plan.invoke(scan, null, 1), "unread")) {
      for (String end : List.of("start", "stop")) ends.add(Driver.word(((String) hidden(lane, end)).getBytes(ISO_8859_1)));
    }
    return String.join(" ", ends);
  }

  private static Object hidden(Object target, String name) throws Exception {
    Field field = target.getClass().getDeclaredField(name);
    field.setAccessible(true);
    return field.get(target);
  }

  private static String spelled(Object result) {
    if (!(result instanceof Map)) return Driver.word(result);
    List<String> pairs = new ArrayList<>();
    ((Map<?, ?>) result).forEach((name, value) -> pairs.add(name + "=" + Driver.word(value)));
    return String.join(",", pairs);
  }
}
