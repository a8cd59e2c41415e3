import java.util.StringJoiner;
import java.util.concurrent.atomic.AtomicLongArray;

/** The calls that end in each tenth of a second: how many succeed, how many fail, and the longest. */
final class Timeline {
  private static final long TICK_NANOS = 100_000_000;
  private static final int TICKS_A_DAY = 864_000;

  private final long start = System.nanoTime();
  private final AtomicLongArray calls = new AtomicLongArray(TICKS_A_DAY);
  private final AtomicLongArray errors = new AtomicLongArray(TICKS_A_DAY);
  private final AtomicLongArray longest = new AtomicLongArray(TICKS_A_DAY);
  private boolean hasFailed;
  volatile boolean hasEnded;

  int tick() {
    return (int) ((System.nanoTime() - start) / TICK_NANOS);
  }

  void time(Runnable call) {
    long before = System.nanoTime();
    AtomicLongArray counts = calls;
    try {
      call.run();
    } catch (RuntimeException failure) {
      counts = errors;
      showFirst(failure);
    }
    int tick = tick();
    counts.incrementAndGet(tick);
    longest.accumulateAndGet(tick, System.nanoTime() - before, Math::max);
  }

  private synchronized void showFirst(RuntimeException failure) {
    if (!hasFailed) failure.printStackTrace();
    hasFailed = true;
  }

  /** A word for each tick so far: the calls, the errors and the longest in nanoseconds, between commas. */
  @Override
  public String toString() {
    StringJoiner words = new StringJoiner(" ");
    for (int tick = 0, last = tick(); tick <= last; tick++) {
      words.add(calls.get(tick) + "," + errors.get(tick) + "," + longest.get(tick));
    }
    return words.toString();
  }
}
