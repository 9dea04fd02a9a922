import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/**
 * A scenario that waits many times, and keeps a record with a line "TASK KIND NANOSECONDS" for each wait.
 * The task "first" is pinned from the start, and the task "last" once the step has written the record,
 * so a watch that reports both has been there throughout.
 */
class Timed {
  interface Wait {
    void run(int millis) throws Throwable;
  }

  interface Lane {
    void run(String kind, Wait wait) throws Throwable;
  }

  private final Queue<String> record = new ConcurrentLinkedQueue<>();
  private final Map<String, Wait> kinds = new LinkedHashMap<>();
  private final Path recordFile;

  Timed(String fifo, String recordFile) throws Throwable {
    Target.setParallelism(16);
    this.recordFile = Path.of(recordFile);
    var monitor = new Object();
    kinds.put("monitor", millis -> Pins.sleepInMonitor(monitor, millis));
    kinds.put("class-init", Pins::sleepInInitializer);
    kinds.put("native", Pins::sleepInC);
    kinds.put("syscall", new Pins.SlowFile(fifo)::read);
    // The first use of each loads classes, which may itself take as long as a pin.
    for (Wait wait : kinds.values()) Target.spawn("warm-up", () -> measure("warm-up", wait, 1)).join();
    record.clear();
    pinForGood("first");
  }

  static void pinForGood(String name) throws InterruptedException {
    Target.awaitBlocked(Target.spawn(name, () -> Pins.sleepInInitializer(Pins.FOR_GOOD)), "nap");
  }

  private void measure(String kind, Wait wait, int millis) throws Throwable {
    long began = System.nanoTime();
    wait.run(millis);
    long took = System.nanoTime() - began;
    record.add(Thread.currentThread().threadId() + " " + kind + " " + took);
  }

  /** Runs a lane for each kind of wait, all at once. */
  private void inLanes(Lane lane) throws Exception {
    var threads = new ArrayList<Thread>();
    kinds.forEach((kind, wait) -> threads.add(Target.spawn(kind, () -> lane.run(kind, wait))));
    for (Thread thread : threads) thread.join();
    Files.write(recordFile, record);
    pinForGood("last");
  }

  /** Waits for 1 to 5 ms at a time, back to back in each way, amid frequent collections. */
  void shortWaits() throws Exception {
    var shared = new Object();
    var signal = new Object();
    var sort = new Pins.Sort(() -> Thread.sleep(2));
    Target.uncheck(sort::run);
    kinds.put("contended-1", millis -> Pins.sleepInMonitor(shared, 1));
    kinds.put("contended-2", millis -> Pins.sleepInMonitor(shared, 2));
    kinds.put("callback", millis -> sort.run());
    kinds.put("object-wait", millis -> {
      synchronized (signal) {
        signal.wait(millis);
      }
    });
    // This one leaves its carrier idle, which is no pin however long it lasts.
    Target.spawn("sleeper", () -> {
      for (; ; ) Thread.sleep(60);
    });
    Thread.ofPlatform().start(() -> Target.uncheck(() -> {
      for (; ; Thread.sleep(20)) Target.makeGarbage(4);
    }));
    inLanes((kind, wait) -> {
      for (int i = 0; i < 1000; i++) measure(kind, wait, 1 + i % 5);
    });
  }
}
