import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;

/**
 * Gains tasks at four sites. Only those in forgottenWatchdog pile up, by 500 a second. The others are a burst,
 * a ramp-up of tasks that turn over, and one of tasks that work. After each minute it begins anew.
 */
class Growth {
  public static void main(String[] args) throws Throwable {
    Thread.ofPlatform().daemon().start(() -> {
      for (; ; ) Target.uncheck(Growth::growForAMinute);
    });
    Target.main(new String[] {"idle"});
  }

  private static void growForAMinute() throws InterruptedException {
    var over = new CountDownLatch(1);
    for (int tenth = 0; tenth < 600; tenth++) {
      spawn(50, () -> forgottenWatchdog(over));
      spawn(20, Growth::passingSession);
      spawn(12, () -> tickingWorker(over));
      if (tenth == 100) spawn(3000, () -> burstRequest(over));
      Thread.sleep(100);
    }
    over.countDown();
  }

  private static void spawn(int n, Target.Work work) {
    for (int i = 0; i < n; i++) Target.spawn("", work);
  }

  static void forgottenWatchdog(CountDownLatch over) throws InterruptedException {
    over.await();
  }

  static void burstRequest(CountDownLatch over) throws InterruptedException {
    over.await();
  }

  static void passingSession() throws InterruptedException {
    Thread.sleep(ThreadLocalRandom.current().nextInt(30_000));
  }

  static void tickingWorker(CountDownLatch over) throws InterruptedException {
    for (long ticks = 0; !over.await(3, TimeUnit.SECONDS); ) Hangs.garbage = ++ticks;
  }
}
