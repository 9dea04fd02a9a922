import java.time.Duration;
import java.util.concurrent.locks.LockSupport;

/** Leaks 200 virtual threads a second. It prints "ready", and exits when stdin closes. */
public class Reminders {
  public static void main(String[] args) throws Exception {
    Thread.ofPlatform().daemon().start(Reminders::schedule);
    System.out.println("ready");
    System.in.readAllBytes();
  }

  /** Makes up for late starts, so the rate holds on a busy machine. */
  static void schedule() {
    for (long next = System.nanoTime(); ; next += 100_000_000) {
      while (next - System.nanoTime() > 0) LockSupport.parkNanos(next - System.nanoTime());
      for (int i = 0; i < 20; i++) Thread.startVirtualThread(Reminders::remind);
    }
  }

  /** Nothing cancels a reminder. */
  static void remind() {
    try {
      Thread.sleep(Duration.ofDays(1));
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }
}
