import java.util.List;
import java.util.concurrent.locks.LockSupport;

/**
 * Has a scheduler of one carrier add a spare, for a task that reads from a child. It then prints "ready".
 * After a line on stdin it ends that read, pins a task for good, queues another, and prints "done".
 */
public class Spare {
  static class Stuck {
    static {
      parkForGood();
    }
  }

  static void parkForGood() {
    for (; ; ) LockSupport.park();
  }

  static void read(Process child) {
    try {
      child.getInputStream().read();
    } catch (java.io.IOException e) {
      throw new IllegalStateException(e);
    }
  }

  static boolean isIn(StackTraceElement[] stack, String method) {
    return List.of(stack).stream().anyMatch(frame -> frame.getMethodName().equals(method));
  }

  static void awaitSleepingWorkers(int n) throws InterruptedException {
    while (Thread.getAllStackTraces().entrySet().stream()
        .filter(e -> e.getKey().getName().contains("-worker-"))
        .filter(e -> isIn(e.getValue(), "awaitWork") && isIn(e.getValue(), "park"))
        .count() < n) {
      Thread.sleep(1);
    }
  }

  public static void main(String[] args) throws Exception {
    System.setProperty("jdk.virtualThreadScheduler.parallelism", "1");
    var child = new ProcessBuilder("cat").start();
    var reader = Thread.startVirtualThread(() -> read(child));
    awaitSleepingWorkers(1);
    System.out.println("ready");

    System.in.read();
    child.getOutputStream().close();
    reader.join();
    awaitSleepingWorkers(2);
    var stuck = Thread.startVirtualThread(Stuck::new);
    while (stuck.getState() != Thread.State.WAITING) Thread.sleep(1);
    Thread.startVirtualThread(() -> Runtime.getRuntime().halt(1)); // It must never run.
    System.out.println("done");
    System.in.readAllBytes();
    Runtime.getRuntime().exit(0);
  }
}
