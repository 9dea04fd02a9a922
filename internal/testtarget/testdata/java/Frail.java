import java.util.LinkedList;
import jdk.jfr.Event;
import jdk.jfr.Name;

/** Scenarios of a JVM that an observer could harm, or could not ask. */
class Frail {
  /** Fails unless the JVM is at its thread limit. */
  static void wantNoThread() {
    try {
      Thread.ofPlatform().start(() -> {});
    } catch (OutOfMemoryError expected) {
      return;
    }
    throw new IllegalStateException("a thread could start");
  }

  @Name("test.Tick")
  static class Tick extends Event {}

  /** Adds 350 events to the JVM's own recording. */
  static void tick() {
    for (int i = 0; i < 350; i++) new Tick().commit();
  }

  private static volatile boolean collecting = true;

  /** Spends nearly all of its time in long collections, until the step. */
  static void collect() throws InterruptedException {
    Target.crowd(1);
    var live = new LinkedList<Integer>();
    for (int i = 0; i < 500_000; i++) live.add(i);
    Target.sink = live;
    Thread collector = Thread.ofPlatform().start(() -> Target.uncheck(() -> {
      for (; collecting; Thread.sleep(1)) System.gc();
    }));
    Target.step = () -> {
      collecting = false;
      collector.join();
    };
  }
}
