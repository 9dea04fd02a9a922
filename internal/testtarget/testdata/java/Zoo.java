import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import org.example.truth.Truth;

/**
 * Tasks at rest on every kind of stack. The step writes the truth, and then collects garbage.
 *
 * <p>The JVM must compile this class's methods in the foreground, and never inline those whose names begin
 * with "call". How often a method has run then decides its tier. A method whose name ends in "Holds" and a
 * digit holds that many monitors.
 */
class Zoo {
  private static final int RUNS_FOR_C1 = 500;
  private static final int RUNS_FOR_C2 = 20_000;
  private static final int DEEP = 3000;

  /** A path runs some frames, and calls its end from the innermost. */
  interface Path {
    void run(Target.Work end) throws Throwable;
  }

  /** Keeps the tasks alive where the JVM does not track them. */
  private static final List<Thread> tasks = new ArrayList<>();
  private static final List<Executor> executors = new ArrayList<>();

  static void setUp(String truthFolder) throws Throwable {
    Target.setParallelism(64);
    Pins.sleepInC(0);
    thawedTasks();
    tiers();
    deoptimizedTasks();
    relay();
    monitorWaiters();
    oddTasks();
    containers();
    Target.step = () -> {
      Truth.write(truthFolder);
      System.gc();
      Target.makeGarbage(150);
    };
  }

  static void callEnd(Target.Work end) throws Throwable {
    end.run();
  }

  static void rest() {
    for (; ; ) LockSupport.park();
  }

  static void restInC() throws Throwable {
    Pins.sleepInC(Pins.FOR_GOOD);
  }

  private static Thread add(String name, String innermost, Target.Work work) throws InterruptedException {
    Thread task = Target.spawn(name, work);
    tasks.add(task);
    Target.awaitBlocked(task, innermost);
    return task;
  }

  /** Runs a path often, and then leaves two tasks at its end: one parked, and one mounted. */
  private static void addPair(String name, int runs, Path path) throws Throwable {
    for (int i = 0; i < runs; i++) path.run(() -> {});
    add(name + " parked", "rest", () -> path.run(Zoo::rest));
    add(name + " mounted", "sleepInC", () -> path.run(Zoo::restInC));
  }

  static void callCold(Target.Work end) throws Throwable {
    callEnd(end);
  }

  static void callWarm(Target.Work end) throws Throwable {
    inlinedOuter(end);
  }

  static void callHot(Target.Work end) throws Throwable {
    inlinedOuter(end);
  }

  static void inlinedOuter(Target.Work end) throws Throwable {
    inlinedInner(end);
  }

  static void inlinedInner(Target.Work end) throws Throwable {
    callEnd(end);
  }

  /** Has more arguments than there are registers for them. */
  static long callWide(long a, long b, long c, long d, long e, long f, long g, long h, long i, Target.Work end)
      throws Throwable {
    callEnd(end);
    return a + b + c + d + e + f + g + h + i;
  }

  static void callDown(int depth, Target.Work end) throws Throwable {
    if (depth == 0) {
      callEnd(end);
    } else if (depth % 2 == 0) {
      callDown(depth - 1, end);
    } else {
      callDown(depth - 1, end);
    }
  }

  /** Has monitors, which cannot be optimized away since it escapes. */
  static class Vault {
    final Object left = new Object();
    final Object right = new Object();

    Vault() {
      Target.sink = this;
    }

    synchronized void callHolds1(Target.Work end) throws Throwable {
      inlinedHolds0(end);
    }

    void inlinedHolds0(Target.Work end) throws Throwable {
      synchronized (left) {
        Target.sink = left;
      }
      inlinedHolds2(end);
    }

    void inlinedHolds2(Target.Work end) throws Throwable {
      synchronized (left) {
        synchronized (right) {
          callEnd(end);
        }
      }
    }
  }

  private static void tiers() throws Throwable {
    addPair("interpreted", 0, Zoo::callCold);
    addPair("C1", RUNS_FOR_C1, Zoo::callWarm);
    addPair("C2", RUNS_FOR_C2, Zoo::callHot);
    Path wide = end -> callWide(1, 2, 3, 4, 5, 6, 7, 8, 9, end);
    addPair("wide, interpreted", 0, wide);
    addPair("wide, C2", RUNS_FOR_C2, wide);
    Path locking = end -> new Vault().callHolds1(end);
    addPair("monitors, interpreted", 0, locking);
    addPair("monitors, C1", RUNS_FOR_C1, locking);
    addPair("monitors, C2", RUNS_FOR_C2, locking);
    addPair("deep", 10, end -> callDown(DEEP, end));
    addPair("upcall", 0, end -> new Pins.Sort(end).run());
    addPair("reflection", 0, end -> Zoo.class.getDeclaredMethod("callCold", Target.Work.class).invoke(null, end));
  }

  private static volatile boolean gateIsOpen;

  static void waitAtGate() {
    while (!gateIsOpen) LockSupport.park();
  }

  /**
   * Tasks that wake on a deep stack get only its top back, above a return barrier. One stays mounted so.
   * The other parks further down, in a second chunk, since the collector has seen its first.
   */
  private static void thawedTasks() throws Throwable {
    Thread barrier = add("return barrier", "waitAtGate", () -> callDown(300, () -> {
      waitAtGate();
      restInC();
    }));
    Thread chunks = add("two chunks", "waitAtGate", () -> callDown(300, () -> {
      waitAtGate();
      callDown(300, Zoo::rest);
    }));
    System.gc();
    gateIsOpen = true;
    LockSupport.unpark(barrier);
    LockSupport.unpark(chunks);
    Target.awaitBlocked(barrier, "sleepInC");
    Target.awaitBlocked(chunks, "rest");
  }

  static class Shape {
    void draw(Target.Work end) throws Throwable {
      callEnd(end);
    }
  }

  static class LateShape extends Shape {
    @Override
    void draw(Target.Work end) {}
  }

  static void callDraw(Shape shape, Target.Work end) throws Throwable {
    shape.draw(end);
  }

  /** Compiled code assumes that draw is not overridden, and is thrown away under two tasks when it is. */
  private static void deoptimizedTasks() throws Throwable {
    var shape = new Shape();
    addPair("deoptimized", RUNS_FOR_C2, end -> callDraw(shape, end));
    Class.forName("Zoo$LateShape");
  }

  private static volatile Thread turn;

  static void callAwaitTurn() {
    while (turn != Thread.currentThread()) LockSupport.park();
  }

  /** Four tasks hand a turn round until the JDK's own code for parking is compiled, and stay in that. */
  private static void relay() throws InterruptedException {
    var runners = new Thread[4];
    var finished = new CountDownLatch(1);
    for (int i = 0; i < runners.length; i++) {
      int next = (i + 1) % runners.length;
      runners[i] = add("relay", "callAwaitTurn", () -> {
        for (int lap = 0; ; lap++) {
          callAwaitTurn();
          turn = lap < 3000 ? runners[next] : null;
          LockSupport.unpark(turn);
          if (lap == 3000) finished.countDown();
        }
      });
    }
    turn = runners[0];
    LockSupport.unpark(runners[0]);
    finished.await();
    for (Thread runner : runners) Target.awaitBlocked(runner, "callAwaitTurn");
  }

  static void callEnterHolds0(Object monitor) {
    synchronized (monitor) {
      Target.sink = monitor;
    }
  }

  static void waitFor(Object monitor, long millis) throws InterruptedException {
    synchronized (monitor) {
      monitor.wait(millis);
    }
  }

  /** From JDK 24 the JVM itself unmounts these, with no call of yield on their stacks. */
  private static void monitorWaiters() throws InterruptedException {
    var vault = new Vault();
    add("owner", "rest", () -> vault.callHolds1(Zoo::rest));
    add("blocked, interpreted", "callEnterHolds0", () -> callEnterHolds0(vault));
    for (int i = 0; i < RUNS_FOR_C2; i++) callEnterHolds0(tasks);
    add("blocked, C2", "callEnterHolds0", () -> callEnterHolds0(vault));
    add("waiting", "wait0", () -> waitFor(new Object(), 0));
    add("waiting, timed", "wait0", () -> waitFor(new Object(), Pins.FOR_GOOD));
  }

  static void 待つ() {
    rest();
  }

  private static void oddTasks() throws Exception {
    add("", "rest", Zoo::rest);
    add("café", "rest", Zoo::rest);
    add("задача 任务 🧵", "rest", Zoo::待つ);
    add("sleeping", "nap", () -> Pins.nap(Pins.FOR_GOOD));
    add("initializing", "nap", () -> Pins.sleepInInitializer(Pins.FOR_GOOD));
    tasks.add(Target.scheduledBy(task -> {}).name("not started").start(Zoo::rest));

    var started = new AtomicBoolean();
    var yielded = new CountDownLatch(1);
    Executor onlyOnce = task -> {
      if (started.getAndSet(true)) {
        yielded.countDown();
      } else {
        Thread.ofPlatform().start(task);
      }
    };
    tasks.add(Target.scheduledBy(onlyOnce).name("yielded").start(Thread::yield));
    yielded.await();
  }

  /** Has tasks in two executors, and in scopes: "request" owns one, and a task in that owns another. */
  private static void containers() throws Exception {
    var leaves = new LinkedBlockingQueue<Thread>();
    Callable<?> leaf = () -> {
      leaves.add(Thread.currentThread());
      rest();
      return null;
    };
    Callable<?> branch = () -> {
      leaves.add(Thread.currentThread());
      return Target.inScope(leaf, leaf, leaf);
    };
    add("request", "join", () -> Target.inScope(leaf, branch));
    for (int i = 0; i < 2; i++) {
      var executor = Executors.newThreadPerTaskExecutor(Thread.ofVirtual().name("job-", 0).factory());
      executors.add(executor);
      for (int job = 0; job < 50; job++) executor.submit(leaf);
    }
    for (int i = 0; i < 105; i++) Target.awaitBlocked(leaves.take(), "rest", "join");
  }
}
