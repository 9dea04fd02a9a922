import java.io.RandomAccessFile;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;

/**
 * A JVM that pins on request, and keeps a record of it: Pins FIFO. It serves as Load does.
 *
 * <p>/pins?N runs N tasks of each kind, the kinds side by side, and answers with a line for each
 * task: its id, why it was pinned or "none", and how many nanoseconds it was meant to take and did
 * take. /brief starts tasks that pin for 5 ms, over and over.
 */
public class Pins {
  static final int LONG_MS = 50;
  static final int BRIEF_MS = 5;
  static final int CARRIERS = 8;

  static final MethodHandle usleep = Linker.nativeLinker().downcallHandle(
      Linker.nativeLinker().defaultLookup().find("usleep").orElseThrow(),
      FunctionDescriptor.of(ValueLayout.JAVA_INT, ValueLayout.JAVA_INT));

  interface Work {
    void run() throws Throwable;
  }

  record Kind(String reason, int millis, Work work) {}

  public static void main(String[] args) throws Exception {
    System.setProperty("jdk.virtualThreadScheduler.parallelism", Integer.toString(CARRIERS));
    Thread.setDefaultUncaughtExceptionHandler((thread, e) -> {
      e.printStackTrace();
      Runtime.getRuntime().halt(1);
    });
    var fifo = new RandomAccessFile(args[0], "rw");
    var kinds = List.of(
        new Kind(Runtime.version().feature() < 24 ? "monitor" : "none", LONG_MS, () -> holdMonitor(LONG_MS)),
        new Kind("class-init", LONG_MS, Pins::initialize),
        new Kind("native", LONG_MS, () -> callC(LONG_MS)),
        new Kind("syscall", LONG_MS, () -> read(fifo)),
        // These are there to be mistaken for pins of over the threshold.
        new Kind("native", BRIEF_MS, () -> callC(BRIEF_MS)),
        new Kind("none", LONG_MS, () -> Thread.sleep(LONG_MS)),
        new Kind("none", LONG_MS, Pins::compute));
    // The first task of a kind loads classes, which can pin for another reason.
    run(kinds, 2);
    Load.serve(Map.of("/pins", n -> run(kinds, Integer.parseInt(n)), "/brief", query -> pinBriefly()));
  }

  static String run(List<Kind> kinds, int n) {
    var record = new StringBuffer();
    var lanes = kinds.stream().map(kind -> Thread.ofPlatform().start(unchecked(() -> {
      for (int i = 0; i < n; i++) {
        // The pause keeps the pins out of step with the polls.
        TimeUnit.MICROSECONDS.sleep(ThreadLocalRandom.current().nextInt(10_000));
        long began = System.nanoTime();
        var task = Thread.startVirtualThread(unchecked(kind.work));
        task.join();
        long lived = System.nanoTime() - began;
        record.append(task.threadId() + " " + kind.reason + " " + kind.millis * 1_000_000L + " " + lived + "\n");
      }
    }))).toList();
    for (var lane : lanes) unchecked(lane::join).run();
    return record.toString();
  }

  /** Keeps most carriers in brief pins: native ones, and before JDK 24 also those of a monitor. */
  static String pinBriefly() {
    for (int i = 0; i < 2 * CARRIERS; i++) {
      Thread.startVirtualThread(unchecked(() -> {
        for (; ; Thread.sleep(BRIEF_MS)) {
          holdMonitor(BRIEF_MS);
          callC(BRIEF_MS);
        }
      }));
    }
    return "started\n";
  }

  static void holdMonitor(int millis) throws InterruptedException {
    synchronized (Thread.currentThread()) {
      Thread.sleep(millis);
    }
  }

  static class Slow {
    static {
      try {
        Thread.sleep(LONG_MS);
      } catch (InterruptedException e) {
        throw new IllegalStateException(e);
      }
    }
  }

  /** A class is initialized once for each loader. */
  static void initialize() throws Exception {
    URL[] path = {Pins.class.getProtectionDomain().getCodeSource().getLocation()};
    Class.forName("Pins$Slow", true, new URLClassLoader(path, null));
  }

  static void callC(int millis) throws Throwable {
    int unused = (int) usleep.invokeExact(millis * 1000);
  }

  static void read(RandomAccessFile fifo) throws Exception {
    var later = CompletableFuture.delayedExecutor(LONG_MS, TimeUnit.MILLISECONDS, Runnable::run);
    later.execute(unchecked(() -> fifo.write(0)));
    fifo.read();
  }

  static void compute() {
    long end = System.nanoTime() + LONG_MS * 1_000_000L;
    while (System.nanoTime() < end) Thread.onSpinWait();
  }

  static Runnable unchecked(Work work) {
    return () -> {
      try {
        work.run();
      } catch (Throwable e) {
        throw new IllegalStateException(e);
      }
    };
  }
}
