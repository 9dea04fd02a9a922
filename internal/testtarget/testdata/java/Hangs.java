import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.ReentrantLock;

/** Locks that are stuck for good, and locks that are merely busy. */
class Hangs {
  static volatile Object garbage;

  /** Returns once a thread has stayed at one place for a while, with every carrier and itself asleep. */
  static void awaitAtRest(Thread thread) throws Exception {
    for (StackTraceElement[] before = null, now; ; before = now, Thread.sleep(2)) {
      now = thread.getStackTrace();
      if (now.length > 0 && Arrays.equals(now, before) && othersSleep()) return;
    }
  }

  /** Asks the kernel, since Java counts a thread that waits for a socket or a class as runnable. */
  private static boolean othersSleep() throws Exception {
    var self = Path.of("/proc/thread-self").toRealPath().getFileName();
    try (var threads = Files.list(Path.of("/proc/self/task"))) {
      return threads.filter(t -> !t.endsWith(self)).allMatch(Hangs::sleeps);
    }
  }

  private static boolean sleeps(Path thread) {
    try {
      return Files.readString(thread.resolve("stat")).contains(") S ");
    } catch (java.io.IOException threadHasEnded) {
      return true;
    }
  }

  private static Thread start(Thread.Builder builder, String name, Target.Work work) {
    return builder.name(name).start(() -> Target.uncheck(work));
  }

  private static void meet(CountDownLatch both) throws InterruptedException {
    both.countDown();
    both.await();
  }

  static void bothMonitors(Object first, Object second, CountDownLatch both) throws InterruptedException {
    synchronized (first) {
      meet(both);
      synchronized (second) {
        garbage = second;
      }
    }
  }

  static void bothLocks(ReentrantLock first, ReentrantLock second, CountDownLatch both) throws InterruptedException {
    first.lock();
    meet(both);
    second.lock();
  }

  /** The threads "opener" and "evictor" take two locks in opposite orders. With "locks", 100 more wait behind them. */
  static void deadlock(String kind) throws Exception {
    Target.setParallelism(4);
    Thread.Builder builder = kind.equals("platform") ? Thread.ofPlatform().daemon() : Thread.ofVirtual();
    ReentrantLock left = new ReentrantLock(), right = new ReentrantLock();
    var both = new CountDownLatch(2);
    var threads = new ArrayList<Thread>();
    if (kind.equals("locks")) {
      threads.add(start(builder, "opener", () -> bothLocks(left, right, both)));
      threads.add(start(builder, "evictor", () -> bothLocks(right, left, both)));
      both.await();
      for (int i = 0; i < 100; i++) threads.add(start(builder, "request", left::lock));
    } else {
      threads.add(start(builder, "opener", () -> bothMonitors(left, right, both)));
      threads.add(start(builder, "evictor", () -> bothMonitors(right, left, both)));
      both.await();
    }
    for (var thread : threads) awaitAtRest(thread);
  }

  static void useMonitor(Object lock) throws InterruptedException {
    for (; ; Thread.sleep(1)) {
      synchronized (lock) {
        Thread.sleep(5);
      }
    }
  }

  static void useLock(ReentrantLock lock) throws InterruptedException {
    for (; ; ) {
      lock.lock();
      Thread.sleep(5);
      lock.unlock();
    }
  }

  static void usePermit(Semaphore permits) throws InterruptedException {
    for (; ; ) {
      permits.acquire();
      Thread.sleep(5);
      permits.release();
    }
  }

  /** Six locks, each of which the same four threads take in turn. The names of those say which. */
  static void busy() {
    Target.setParallelism(16);
    for (Thread.Builder builder : List.of(Thread.ofVirtual(), Thread.ofPlatform().daemon())) {
      var prefix = builder instanceof Thread.Builder.OfVirtual ? "virtual " : "platform ";
      var monitor = new Object();
      var lock = new ReentrantLock(true);
      var permits = new Semaphore(1, true);
      for (int i = 0; i < 4; i++) {
        start(builder, prefix + "monitor", () -> useMonitor(monitor));
        start(builder, prefix + "lock", () -> useLock(lock));
        start(builder, prefix + "semaphore", () -> usePermit(permits));
      }
    }
    Target.step = () -> Thread.sleep(500);
  }

  /**
   * Tasks wait at one line for several locks, and are named after theirs, as is its holder. A thread collects
   * garbage all the while, and frees what lies between the locks so that they keep moving.
   */
  static void moving(int tasks) throws Exception {
    var locks = new ArrayList<ReentrantLock>();
    var ballast = new ConcurrentHashMap<Integer, byte[]>();
    for (int i = 0; i < 5; i++) {
      for (int j = 0; j < 20; j++) ballast.put(j * 5 + i, new byte[10_000]);
      var lock = new ReentrantLock();
      locks.add(lock);
      awaitAtRest(start(Thread.ofVirtual(), "holder " + i, () -> {
        lock.lock();
        Waits.rest();
      }));
    }
    var threads = new ArrayList<Thread>();
    for (int i = 0; i < tasks; i++) {
      Thread.Builder builder = i < 10 ? Thread.ofPlatform().daemon() : Thread.ofVirtual();
      threads.add(start(builder, "waiter " + i % 5, locks.get(i % 5)::lock));
    }
    for (var thread : threads) Target.awaitBlocked(thread, "lock");
    Target.awaitCarriersAsleep();
    start(Thread.ofPlatform().daemon(), "collector", () -> {
      for (int i = 0; ; i++, Thread.sleep(10)) {
        ballast.remove(i);
        System.gc();
      }
    });
  }
}
