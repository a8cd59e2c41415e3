import java.nio.charset.StandardCharsets;
import java.util.concurrent.Callable;

/** Checks that go on after one has failed, for the suites that are Java programs. */
public final class Steps {
  private static int passed;
  private static int failed;

  private Steps() {}

  /** Something that is done for its effect. */
  public interface Action {
    void run() throws Exception;
  }

  /** The result, as text, must be the expected one. */
  public static void expect(String name, Object expected, Callable<Object> step) {
    Object got;
    try {
      got = step.call();
    } catch (Exception e) {
      e.printStackTrace();
      got = e;
    }
    if (String.valueOf(got).equals(String.valueOf(expected))) {
      passed++;
    } else {
      failed++;
      System.out.printf("FAILED %s: expected %.400s, got %.400s%n", name, expected, got);
    }
  }

  public static void succeeds(String name, Action action) {
    expect(name, "done", () -> {
      action.run();
      return "done";
    });
  }

  /** The failure or one of its causes must have these words. */
  public static void refused(String name, String words, Action action) {
    expect(name, words, () -> {
      try {
        action.run();
        return "no failure";
      } catch (Exception e) {
        for (Throwable cause = e; cause != null; cause = cause.getCause()) {
          if (cause.toString().contains(words)) {
            return words;
          }
        }
        throw e;
      }
    });
  }

  public static void finish() {
    System.out.printf("%d passed, %d failed%n", passed, failed);
    System.exit(failed == 0 ? 0 : 1);
  }

  public static byte[] bytes(String text) {
    return text.getBytes(StandardCharsets.ISO_8859_1);
  }

  public static String text(byte[] bytes) {
    return bytes == null ? null : new String(bytes, StandardCharsets.ISO_8859_1);
  }
}
