import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.locks.LockSupport;
import org.example.driver.Connection;

/** Scenarios in the shape of what goes wrong in services. */
class Incidents {
  /** Sets the parallelism, and has a task sleep, which on JDK 25 starts the scheduler's timer thread. */
  private static void begin(int parallelism) throws InterruptedException {
    Target.setParallelism(parallelism);
    Target.spawn("early", () -> Thread.sleep(1)).join();
  }

  /**
   * Starts n tasks, and returns once the first few have carriers that they cannot leave.
   * The tasks that are left over have not started.
   */
  private static void flood(int n, int carriers, Target.Work work) throws InterruptedException {
    var mounted = new CountDownLatch(carriers);
    for (int i = 0; i < n; i++) {
      Target.spawn("request", () -> {
        mounted.countDown();
        work.run();
      });
    }
    mounted.await();
  }

  static class Settings {
    static {
      Target.uncheck(Incidents::fetchSettings);
    }
  }

  static void fetchSettings() throws InterruptedException {
    Thread.sleep(Pins.FOR_GOOD);
  }

  static void readSettings() {
    new Settings();
  }

  /** Starves four carriers: "culprit" sleeps in an initializer, and 20 requests need the class. */
  static void slowInitializer() throws InterruptedException {
    begin(4);
    Target.awaitBlocked(Target.spawn("culprit", Incidents::readSettings), "fetchSettings");
    flood(20, 3, Incidents::readSettings);
  }

  private static final ConcurrentHashMap<String, String> prices = new ConcurrentHashMap<>();

  static String fetchPrice(String item) {
    try {
      Thread.sleep(Pins.FOR_GOOD);
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
    return item;
  }

  static void price() {
    prices.computeIfAbsent("tea", Incidents::fetchPrice);
  }

  /** Before JDK 24, starves four carriers: "culprit" sleeps under a map's monitor, and 20 requests need that. */
  static void slowCache() throws InterruptedException {
    begin(4);
    Target.awaitBlocked(Target.spawn("culprit", Incidents::price), "fetchPrice");
    flood(20, Target.monitorsPin() ? 3 : 20, Incidents::price);
  }

  /** Blocks two carriers in file I/O. Before JDK 23 the scheduler adds carriers, so that "victim" runs. */
  static void slowFiles(String fifo) throws InterruptedException {
    begin(2);
    for (int i = 0; i < 2; i++) Target.awaitBlocked(Target.spawn("reader", () -> Target.readFifo(fifo)), "open0");
    Thread victim = Target.spawn("victim", () -> {});
    if (Runtime.version().feature() < 23) victim.join();
  }

  /** Has "hog" compute on the only carrier, and 50 tasks that have not started. */
  static void hog() throws InterruptedException {
    begin(1);
    Target.awaitCall(Target.spawn("hog", Target::burn), "burn");
    flood(50, 0, () -> {});
  }

  static void query(Object connection) throws InterruptedException {
    synchronized (connection) {
      Thread.sleep(5);
    }
  }

  /** Before JDK 24, fills the time of four carriers with pins of 5 ms in query. */
  static void briefPins() throws InterruptedException {
    begin(4);
    flood(20, 4, () -> {
      var connection = new Object();
      Target.sink = connection; // The compiler would else remove the lock.
      for (; ; Thread.yield()) query(connection);
    });
  }

  static void send() throws InterruptedException {
    Thread.sleep(Pins.FOR_GOOD);
  }

  static void checkout() throws InterruptedException {
    synchronized (new Object()) {
      send();
    }
  }

  static synchronized void refund() throws InterruptedException {
    send();
  }

  static void report() throws InterruptedException {
    new Connection().query(Pins.FOR_GOOD);
  }

  static class RemoteLoader extends ClassLoader {
    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
      try {
        Thread.sleep(Pins.FOR_GOOD);
      } catch (InterruptedException e) {
        throw new IllegalStateException(e);
      }
      throw new ClassNotFoundException(name);
    }
  }

  /** Before JDK 24, pins five tasks under monitors that different frames hold. */
  static void holders() throws InterruptedException {
    begin(8);
    Target.awaitBlocked(Target.spawn("checkout", Incidents::checkout), "send");
    Target.awaitBlocked(Target.spawn("refund", Incidents::refund), "send");
    Target.awaitBlocked(Target.spawn("library", Incidents::report), "query");
    Target.awaitBlocked(Target.spawn("map", Incidents::price), "fetchPrice");
    Target.awaitBlocked(Target.spawn("loader", () -> new RemoteLoader().loadClass("Plugin")), "findClass");
  }

  /**
   * Pins "custom" on an executor's thread, and "usual" on the scheduler's only one.
   * Two more threads look like carriers and are none: the timer's, and one of another pool.
   */
  static void schedulers() throws Exception {
    System.setProperty("jdk.virtualThreadScheduler.maxPoolSize", "1"); // File I/O would else add a carrier.
    begin(1);
    var otherPool = new ForkJoinPool(1);
    otherPool.execute(() -> {});
    var loop = Executors.newSingleThreadExecutor(Thread.ofPlatform().name("event-loop").factory());
    Thread custom = Target.scheduledBy(loop).name("custom").start(() -> Target.uncheck(Incidents::readSettings));
    Target.awaitBlocked(custom, "fetchSettings");
    Timed.pinForGood("usual");
  }

  /** Pins for 300 ms as the first thing that main does. */
  static void earlyPin() throws InterruptedException {
    Target.spawn("early", Early::new).join();
  }

  static class Early {
    static {
      LockSupport.parkNanos(300_000_000);
    }
  }

  /** Pins one task ten times in a row, for 500 ms in a read. */
  static void tenReads(String fifo) throws Exception {
    var file = new Pins.SlowFile(fifo);
    Target.spawn("reader", () -> {
      for (int i = 0; i < 10; i++) file.read(500);
    }).join();
  }
}
