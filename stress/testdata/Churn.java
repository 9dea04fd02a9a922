import java.io.PrintWriter;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.lang.management.ManagementFactory;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.StructuredTaskScope;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.LockSupport;

/**
 * A JVM that never keeps still, and in which a task's id determines its stack: Churn FILE.
 *
 * <p>A task goes forth and back by turns. Either way leads through hops that the digits of its id
 * choose, then through a plugin, to a leaf. The two ways differ at every hop, so a stack that is
 * pieced together from two moments, or from two tasks, follows neither. The judge in
 * javajudge_test.go computes the same routes, and reads this file to check lines. So a method that
 * tasks run is declared on one line, and has no lambda.
 *
 * <p>Most tasks end after a few turns. Residents go on for good, and sleepers park for good, with
 * the stacks that FILE lists. Meanwhile compiled code is discarded and plugins are unloaded.
 */
public class Churn {
  static final int HOPS = 6;
  static final int TURNS = 3;
  static final int PASSING_TASKS = 100;
  static final int RESIDENTS_OF_EACH_KIND = 8;
  static final int SLEEPERS = 32;

  /** Compiled code takes the target for a constant, and is deoptimized when that changes. */
  static final MutableCallSite epoch = new MutableCallSite(MethodHandles.constant(int.class, 0));

  static final MethodHandle usleep = Linker.nativeLinker().downcallHandle(
      Linker.nativeLinker().defaultLookup().find("usleep").orElseThrow(),
      FunctionDescriptor.of(ValueLayout.JAVA_INT, ValueLayout.JAVA_INT));

  static final AtomicReferenceArray<Executor> plugins = new AtomicReferenceArray<>(2);
  static final BlockingQueue<Thread> residents = new LinkedBlockingQueue<>();
  static final BlockingQueue<Thread> sleepers = new LinkedBlockingQueue<>();
  static final Semaphore roomForTasks = new Semaphore(PASSING_TASKS);
  static final Semaphore roomForScopes = new Semaphore(4);
  static final AtomicLong ended = new AtomicLong();
  static final Object shared = new Object();
  static final Callable<Object> subtask = Churn::pass;
  static volatile Object garbage;

  static final ThreadFactory named = work -> {
    var thread = Thread.ofVirtual().unstarted(work);
    thread.setName("task-" + thread.threadId());
    return thread;
  };

  enum Leaf implements Runnable {
    YIELD, PARK, HOLD, CONTEND, CALL_C, COMPUTE, FORK, NAP, STAY;

    public void run() {
      try {
        if (this == YIELD) giveWay();
        if (this == PARK) parkBriefly();
        if (this == HOLD) holdMonitor();
        if (this == CONTEND) contend();
        if (this == CALL_C) callC();
        if (this == COMPUTE) compute();
        if (this == FORK) forkTwo();
        if (this == NAP) nap();
        if (this == STAY) stay();
      } catch (Throwable e) {
        e.printStackTrace();
      }
    }
  }

  static final Leaf[] leaves = Leaf.values();

  // The plugins have one shape, so that one is likely to get the memory of the other.
  public static class Plugin0 implements Executor {
    public void execute(Runnable leaf) {
      leaf.run();
    }
  }

  public static class Plugin1 implements Executor {
    public void execute(Runnable leaf) {
      leaf.run();
    }
  }

  static Object pass() {
    for (int i = 0; i < TURNS; i++) turn();
    ended.incrementAndGet();
    return null;
  }

  static void passAndMakeRoom() {
    pass();
    roomForTasks.release();
  }

  static Object reside() {
    residents.add(Thread.currentThread());
    for (; ; ) turn();
  }

  static void resideAsOwner() {
    try {
      var scope = openScope();
      for (int i = 0; i < RESIDENTS_OF_EACH_KIND; i++) forkIn(scope, Churn::reside);
      reside();
    } catch (Exception e) {
      e.printStackTrace();
    }
  }

  static void turn() {
    long id = Thread.currentThread().threadId();
    garbage = new byte[8192];
    forth(id, leaves[(int) (id % 7)]);
    back(id);
  }

  static void fallAsleep() {
    forth(Thread.currentThread().threadId(), Leaf.STAY);
  }

  static void forth(long id, Leaf leaf) {
    hop0(id, HOPS, leaf);
  }

  static void back(long id) {
    hop3(~id, HOPS, Leaf.NAP);
  }

  // The hops are written out, since a shared helper would be a frame between each two.
  static void hop0(long route, int left, Leaf leaf) {
    if (left == 0) arrive(route, leaf);
    else if ((route & 3) == 0) hop0(route >> 2, left - 1, leaf);
    else if ((route & 3) == 1) hop1(route >> 2, left - 1, leaf);
    else if ((route & 3) == 2) hop2(route >> 2, left - 1, leaf);
    else hop3(route >> 2, left - 1, leaf);
  }

  static void hop1(long route, int left, Leaf leaf) {
    if (epoch.getTarget() == null) return;
    if (left == 0) arrive(route, leaf);
    else if ((route & 3) == 0) hop0(route >> 2, left - 1, leaf);
    else if ((route & 3) == 1) hop1(route >> 2, left - 1, leaf);
    else if ((route & 3) == 2) hop2(route >> 2, left - 1, leaf);
    else hop3(route >> 2, left - 1, leaf);
  }

  static void hop2(long route, int left, Leaf leaf) {
    if (left == 0) arrive(route, leaf);
    else if ((route & 3) == 0) hop0(route >> 2, left - 1, leaf);
    else if ((route & 3) == 1) hop1(route >> 2, left - 1, leaf);
    else if ((route & 3) == 2) hop2(route >> 2, left - 1, leaf);
    else hop3(route >> 2, left - 1, leaf);
  }

  static void hop3(long route, int left, Leaf leaf) {
    if (left == 0) arrive(route, leaf);
    else if ((route & 3) == 0) hop0(route >> 2, left - 1, leaf);
    else if ((route & 3) == 1) hop1(route >> 2, left - 1, leaf);
    else if ((route & 3) == 2) hop2(route >> 2, left - 1, leaf);
    else hop3(route >> 2, left - 1, leaf);
  }

  static void arrive(long route, Leaf leaf) {
    var plugin = plugins.get((int) (route & 1));
    plugin.execute(leaf);
  }

  static void giveWay() {
    for (int i = 0; i < 3; i++) Thread.yield();
  }

  static void parkBriefly() {
    LockSupport.parkNanos(1_000_000);
  }

  static void holdMonitor() {
    synchronized (Thread.currentThread()) {
      LockSupport.parkNanos(200_000);
    }
  }

  static void contend() {
    synchronized (shared) {
      LockSupport.parkNanos(50_000);
    }
  }

  static void callC() throws Throwable {
    int unused = (int) usleep.invokeExact(Thread.currentThread().threadId() % 4 == 0 ? 3000 : 300);
  }

  static void compute() {
    long x = 1;
    // Some compute for long enough to be sampled.
    int rounds = Thread.currentThread().threadId() % 8 == 0 ? 3_000_000 : 50_000;
    for (int i = 0; i < rounds; i++) x = (x ^ x >>> 29) * 6364136223846793005L + 1;
    if (x == 0) garbage = null;
  }

  static void forkTwo() throws Exception {
    if (!roomForScopes.tryAcquire()) return;
    var scope = openScope();
    forkIn(scope, subtask);
    forkIn(scope, subtask);
    StructuredTaskScope.class.getMethod("join").invoke(scope);
    scope.close();
    roomForScopes.release();
  }

  static void nap() throws InterruptedException {
    Thread.sleep(15);
  }

  static void stay() {
    sleepers.add(Thread.currentThread());
    for (; ; ) LockSupport.park();
  }

  // The API of scopes differs by JDK, hence the reflection.
  static AutoCloseable openScope() throws Exception {
    var type = StructuredTaskScope.class;
    if (type.isInterface()) return (AutoCloseable) type.getMethod("open").invoke(null);
    return type.getConstructor().newInstance();
  }

  static void forkIn(AutoCloseable scope, Callable<Object> work) throws Exception {
    StructuredTaskScope.class.getMethod("fork", Callable.class).invoke(scope, work);
  }

  // Only platform threads run what follows.

  /** Prints "ready" and the residents' ids, answers each line with "done", and ends with stdin. */
  public static void main(String[] args) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, e) -> {
      e.printStackTrace();
      Runtime.getRuntime().halt(1);
    });
    reloadPlugins();
    var ids = startResidents();
    Thread.ofPlatform().daemon().start(Churn::spawn);
    Thread.ofPlatform().daemon().start(Churn::disturb);
    // By then the sleepers get compiled frames.
    awaitChurn();
    startSleepers(args[0]);
    System.out.println("ready residents=" + String.join(",", ids));
    for (int c; (c = System.in.read()) >= 0; ) {
      if (c != '\n') continue;
      awaitChurn();
      System.out.println("done");
    }
    try (var totals = new PrintWriter(args[0] + ".totals")) {
      totals.printf("%d tasks ended, %d collections, %d classes unloaded", ended.get(), collections(), unloaded());
    }
    System.exit(0);
  }

  /** Starts residents directly, in an executor and in a scope, and returns their ids. */
  static List<String> startResidents() throws InterruptedException {
    var executor = Executors.newThreadPerTaskExecutor(named);
    for (int i = 0; i < RESIDENTS_OF_EACH_KIND; i++) {
      named.newThread(Churn::reside).start();
      executor.submit(Churn::reside);
    }
    named.newThread(Churn::resideAsOwner).start();
    var ids = new ArrayList<String>();
    while (ids.size() < 3 * RESIDENTS_OF_EACH_KIND + 1) ids.add(Long.toString(residents.take().threadId()));
    return ids;
  }

  /** Writes "ID FUNCTION FILE LINE" for each frame of each sleeper, as the JVM itself has it. */
  static void startSleepers(String file) throws Exception {
    try (var out = new PrintWriter(file)) {
      for (int i = 0; i < SLEEPERS; i++) named.newThread(Churn::fallAsleep).start();
      for (int i = 0; i < SLEEPERS; i++) {
        var sleeper = sleepers.take();
        while (!isParkedForGood(sleeper)) Thread.sleep(1);
        for (var f : sleeper.getStackTrace()) {
          var function = f.getClassName() + "." + f.getMethodName();
          out.println(sleeper.threadId() + " " + function + " " + f.getFileName() + " " + f.getLineNumber());
        }
      }
    }
  }

  /** Tells the last park from a wait for the lock of the queue of sleepers. */
  static boolean isParkedForGood(Thread sleeper) {
    var stack = List.of(sleeper.getStackTrace()).toString();
    return sleeper.getState() == Thread.State.WAITING && stack.contains("park") && !stack.contains("Queue");
  }

  /** Starts tasks directly, and in executors that come and go. */
  static void spawn() {
    for (; ; ) {
      var executor = Executors.newThreadPerTaskExecutor(named);
      for (int i = 0; i < 20; i++) {
        roomForTasks.acquireUninterruptibly(2);
        named.newThread(Churn::passAndMakeRoom).start();
        executor.execute(Churn::passAndMakeRoom);
      }
      executor.shutdown();
    }
  }

  static void disturb() {
    for (int round = 1; ; round++) {
      LockSupport.parkNanos(100_000_000);
      reloadPlugins();
      if (round % 4 == 0) System.gc();
      if (round % 7 == 0) epoch.setTarget(MethodHandles.constant(int.class, round));
    }
  }

  static void reloadPlugins() {
    URL[] path = {Churn.class.getProtectionDomain().getCodeSource().getLocation()};
    for (int i = 0; i < plugins.length(); i++) {
      try (var loader = new URLClassLoader(path, null)) {
        plugins.set(i, (Executor) loader.loadClass("Churn$Plugin" + i).getConstructor().newInstance());
      } catch (Exception e) {
        throw new IllegalStateException(e);
      }
    }
  }

  /** Returns once more tasks have ended, more garbage has been collected and more classes unloaded. */
  static void awaitChurn() throws InterruptedException {
    long tasks = ended.get();
    long collections = collections();
    long classes = unloaded();
    while (ended.get() < tasks + 500 || collections() == collections || unloaded() == classes) Thread.sleep(10);
  }

  static long collections() {
    return ManagementFactory.getGarbageCollectorMXBeans().stream().mapToLong(c -> c.getCollectionCount()).sum();
  }

  static long unloaded() {
    return ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount();
  }
}
