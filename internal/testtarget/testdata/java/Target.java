import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.StructuredTaskScope;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * A JVM whose right diagnosis is known: Target SCENARIO [ARG]. It prints "ready" once it is set
 * up, and exits when stdin closes. Each line on stdin runs the scenario's next step, if it has one.
 */
public class Target {
  interface Work {
    void run() throws Throwable;
  }

  static Work step = () -> {};

  public static void main(String[] args) throws Throwable {
    switch (args[0]) {
      case "idle" -> {}
      case "blocked" -> blocked(args[1]);
      case "crowd" -> crowd(Integer.parseInt(args[1]));
      case "convoy" -> convoy();
      case "contended" -> contended();
      case "monitors" -> monitors();
      case "rejected" -> step = Target::rejected;
      case "scopes" -> scopes();
      case "starved" -> starved();
      case "zoo" -> Zoo.setUp(args[1]);
      case "reload" -> Reload.setUp();
      case "rounds" -> step = new Rounds(args[1], Integer.parseInt(args[2]), args[3])::step;
      case "one-more" -> oneMore();
      case "short-waits" -> step = new Timed(args[1], args[2])::shortWaits;
      case "slow-initializer" -> Incidents.slowInitializer();
      case "slow-cache" -> Incidents.slowCache();
      case "slow-files" -> Incidents.slowFiles(args[1]);
      case "hog" -> Incidents.hog();
      case "brief-pins" -> Incidents.briefPins();
      case "holders" -> Incidents.holders();
      case "schedulers" -> Incidents.schedulers();
      case "early-pin" -> Incidents.earlyPin();
      case "ten-reads" -> Incidents.tenReads(args[1]);
      case "waits" -> Waits.setUp(args[1]);
      case "deadlock" -> Hangs.deadlock(args[1]);
      case "busy-locks" -> Hangs.busy();
      case "moving-locks" -> Hangs.moving(Integer.parseInt(args[1]));
      case "collecting" -> Frail.collect();
      case "no-threads" -> {
        crowd(1);
        step = Frail::wantNoThread;
      }
      case "ticks" -> {
        crowd(1);
        step = Frail::tick;
      }
      default -> throw new IllegalArgumentException(args[0]);
    }
    System.out.println("ready");
    for (int c; (c = System.in.read()) >= 0; ) {
      if (c == '\n') {
        step.run();
        System.out.println("done");
      }
    }
    Runtime.getRuntime().exit(0);
  }

  static Thread spawn(String name, Work work) {
    return Thread.ofVirtual().name(name).start(() -> uncheck(work));
  }

  static void uncheck(Work work) {
    try {
      work.run();
    } catch (Throwable e) {
      throw new IllegalStateException(e);
    }
  }

  /** Returns once thread has got into a method. */
  static void awaitCall(Thread thread, String method) throws InterruptedException {
    while (Arrays.stream(thread.getStackTrace()).noneMatch(f -> f.getMethodName().equals(method))) {
      Thread.sleep(1);
    }
  }

  /** Returns once thread is blocked within a method, and no carrier has anything left to do. */
  static void await(Thread thread, String method) throws InterruptedException {
    awaitBlocked(thread, method);
    awaitCarriersAsleep();
  }

  /** Asks the kernel, since a task counts as waiting a moment before it has blocked or left its carrier. */
  static void awaitCarriersAsleep() throws InterruptedException {
    while (Arrays.stream(new File("/proc/self/task").listFiles()).anyMatch(Target::isBusyCarrier)) Thread.sleep(1);
  }

  private static boolean isBusyCarrier(File thread) {
    try (var in = new FileInputStream(new File(thread, "stat"))) {
      String stat = new String(in.readAllBytes());
      return stat.contains("(ForkJoinPool") && !stat.contains(") S ");
    } catch (IOException threadHasEnded) {
      return false;
    }
  }

  /** Returns once thread waits, or is in native code, within one of the methods. */
  static void awaitBlocked(Thread thread, String... methods) throws InterruptedException {
    var names = List.of(methods);
    for (; ; Thread.sleep(1)) {
      var stack = thread.getStackTrace();
      if (Arrays.stream(stack).noneMatch(frame -> names.contains(frame.getMethodName()))) continue;
      // The frames of a call into C are hidden, so the caller is on top.
      boolean inNative = List.of("sleepInC", "open0").contains(stack[0].getMethodName());
      if (inNative || thread.getState() != Thread.State.RUNNABLE) return;
    }
  }

  /** Must come before the first virtual thread. */
  static void setParallelism(int carriers) {
    System.setProperty("jdk.virtualThreadScheduler.parallelism", Integer.toString(carriers));
  }

  static boolean monitorsPin() {
    return Runtime.version().feature() < 24;
  }

  /** Returns a builder of virtual threads with a scheduler of their own, which the JDK offers only to itself. */
  static Thread.Builder scheduledBy(Executor scheduler) throws ReflectiveOperationException {
    var builder = Class.forName("java.lang.ThreadBuilders$VirtualThreadBuilder").getDeclaredConstructor(Executor.class);
    builder.setAccessible(true);
    return (Thread.Builder) builder.newInstance(scheduler);
  }

  /** What is stored here has escaped the optimizer. */
  static volatile Object sink;

  static void makeGarbage(int megabytes) {
    for (int i = 0; i < megabytes * 64; i++) sink = new byte[16 << 10];
  }

  static void parkForGood() {
    for (; ; ) LockSupport.park();
  }

  static class Stuck {
    static {
      parkForGood();
    }
  }

  /** Has n tasks that are not mounted, and the task "stuck" pinned (class-init) for good. */
  static void crowd(int n) throws InterruptedException {
    var started = new CountDownLatch(n);
    for (int i = 0; i < n; i++) {
      Thread.startVirtualThread(() -> {
        started.countDown();
        parkForGood();
      });
    }
    started.await();
    await(spawn("stuck", Stuck::new), "parkForGood");
  }

  static final ReentrantLock lock = new ReentrantLock();

  static void takeLock() {
    lock.lock();
    lock.unlock();
  }

  static class Left {
    static {
      takeLock();
    }
  }

  static class Right {
    static {
      takeLock();
    }
  }

  /** Pins both of two carriers in takeLock, behind the task "next", which cannot be mounted. */
  static void starved() throws InterruptedException {
    setParallelism(2);
    lock.lock();
    await(spawn("next", Target::takeLock), "park");
    await(spawn("left", Left::new), "park");
    await(spawn("right", Right::new), "park");
    lock.unlock();
  }

  static void sleepInC(MethodHandle sleep) throws Throwable {
    int left = (int) sleep.invokeExact(3600);
    System.err.println("woke with " + left + " s left");
  }

  static void readFifo(String path) throws Exception {
    try (var in = new FileInputStream(path)) {
      in.read();
    }
  }

  static volatile long burnt;

  static void burn() {
    for (; ; ) burnt++;
  }

  /** Pins sleepInC (native) and readFifo (syscall), which JFR never reports, and has a task compute in burn. */
  static void blocked(String fifo) throws InterruptedException {
    setParallelism(4);
    var linker = Linker.nativeLinker();
    var sleep = linker.downcallHandle(linker.defaultLookup().find("sleep").orElseThrow(),
        FunctionDescriptor.of(ValueLayout.JAVA_INT, ValueLayout.JAVA_INT));
    await(spawn("caller", () -> sleepInC(sleep)), "sleepInC");
    await(spawn("reader", () -> readFifo(fifo)), "readFifo");
    awaitCall(spawn("burner", Target::burn), "burn");
  }

  static void holdMonitor(Object monitor, long millis) throws InterruptedException {
    synchronized (monitor) {
      Thread.sleep(millis);
    }
  }

  static void waitOn(Object monitor) throws InterruptedException {
    synchronized (monitor) {
      monitor.wait();
    }
  }

  /** Before JDK 24, pins (monitor) two tasks in holdMonitor and one in waitOn. The step pins "last". */
  static void monitors() throws InterruptedException {
    setParallelism(4);
    var monitor = new Object();
    await(spawn("holder", () -> holdMonitor(monitor, 3_600_000)), "sleep");
    await(spawn("contender", () -> holdMonitor(monitor, 0)), "holdMonitor");
    await(spawn("waiter", () -> waitOn(new Object())), "wait");
    step = () -> Timed.pinForGood("last");
  }

  /** Pins the task "first", and at the step the task "last". */
  static void oneMore() throws InterruptedException {
    setParallelism(2);
    Timed.pinForGood("first");
    step = () -> Timed.pinForGood("last");
  }

  /** Before JDK 24, pins (monitor) one task that waits for a platform thread's monitor. The step pins "last". */
  static void contended() throws InterruptedException {
    setParallelism(2);
    step = () -> Timed.pinForGood("last");
    var monitor = new Object();
    await(Thread.ofPlatform().start(() -> uncheck(() -> holdMonitor(monitor, 3_600_000))), "sleep");
    await(spawn("contender", () -> holdMonitor(monitor, 0)), "holdMonitor");
  }

  /** Before JDK 24, starves two carriers with pins of 200 ms: one holds a monitor, one waits for it. */
  static void convoy() {
    setParallelism(2);
    var monitor = new Object();
    for (int i = 0; i < 4; i++) {
      spawn("client", () -> {
        for (; ; Thread.sleep(1)) holdMonitor(monitor, 200);
      });
    }
  }

  /** Fails five submits, and runs three tasks to their end. */
  static void rejected() throws Exception {
    Executor refusing = task -> {
      throw new RejectedExecutionException("no room");
    };
    for (int i = 0; i < 5; i++) {
      try {
        scheduledBy(refusing).start(() -> {});
      } catch (RejectedExecutionException expected) {
        // The JVM has recorded it.
      }
    }
    for (int i = 0; i < 3; i++) spawn("brief", () -> Thread.sleep(30)).join();
  }

  /** Forks tasks in a new scope, and waits for them. The API differs by JDK, hence the reflection. */
  static Object inScope(Callable<?>... tasks) throws Exception {
    var type = StructuredTaskScope.class;
    Object scope = type.isInterface() ? type.getMethod("open").invoke(null) : type.getConstructor().newInstance();
    for (var task : tasks) type.getMethod("fork", Callable.class).invoke(scope, task);
    return type.getMethod("join").invoke(scope);
  }

  /** Has the task "request" own a scope of two tasks, one of which owns a scope of three. */
  static void scopes() throws InterruptedException {
    var parked = new CountDownLatch(4);
    Callable<?> leaf = () -> {
      parked.countDown();
      parkForGood();
      return null;
    };
    spawn("request", () -> inScope(leaf, () -> inScope(leaf, leaf, leaf)));
    parked.await();
    awaitCarriersAsleep();
  }
}
