import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

/** The ways in which a task can wait and keep its carrier, each for a given time. */
class Pins {
  static final int FOR_GOOD = 1_800_000;

  private static final Linker linker = Linker.nativeLinker();
  private static final MethodHandle usleep =
      cFunction("usleep", FunctionDescriptor.of(ValueLayout.JAVA_INT, ValueLayout.JAVA_INT));

  static MethodHandle cFunction(String name, FunctionDescriptor type) {
    return linker.downcallHandle(linker.defaultLookup().find(name).orElseThrow(), type);
  }

  /** Pins as native. */
  static void sleepInC(int millis) throws Throwable {
    int unused = (int) usleep.invokeExact(millis * 1000);
  }

  /** Pins as monitor before JDK 24. */
  static void sleepInMonitor(Object monitor, int millis) throws InterruptedException {
    synchronized (monitor) {
      Thread.sleep(millis);
    }
  }

  /** Pins as class-init. */
  static void sleepInInitializer(int millis) throws Exception {
    inInitializer(() -> nap(millis));
  }

  /** Does work while a class is initialized. Each call has a class of its own. */
  static void inInitializer(Target.Work work) throws Exception {
    var loader = new Loader(work);
    Class.forName(loader.define(Loader.initializer).getName(), true, loader);
  }

  static void nap(int millis) throws InterruptedException {
    Thread.sleep(millis);
  }

  /** Has its loader's work done while it is initialized. */
  static class Initializer {
    static {
      ((Runnable) Initializer.class.getClassLoader()).run();
    }
  }

  /** A loader for one class, which can be unloaded with it. */
  static class Loader extends ClassLoader implements Runnable {
    static final byte[] initializer = classFile("Pins$Initializer");

    private final Target.Work work;

    Loader(Target.Work work) {
      this.work = work;
    }

    Class<?> define(byte[] classFile) {
      return defineClass(null, classFile, 0, classFile.length);
    }

    @Override
    public void run() {
      Target.uncheck(work);
    }
  }

  static byte[] classFile(String name) {
    try (var in = ClassLoader.getSystemResourceAsStream(name + ".class")) {
      return in.readAllBytes();
    } catch (IOException e) {
      throw new IllegalStateException(e);
    }
  }

  /** Sorts two numbers in C, which calls back into Java. A wait in there pins as native. */
  static class Sort {
    private static final MethodHandle qsort = cFunction("qsort", FunctionDescriptor.ofVoid(
        ValueLayout.ADDRESS, ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG, ValueLayout.ADDRESS));

    private final MemorySegment numbers = Arena.global().allocate(8, 4);
    private final MemorySegment comparator;
    private final Target.Work work;

    Sort(Target.Work work) throws ReflectiveOperationException {
      this.work = work;
      var type = FunctionDescriptor.of(ValueLayout.JAVA_INT, ValueLayout.ADDRESS, ValueLayout.ADDRESS);
      var compare = MethodHandles.lookup().bind(this, "compare", type.toMethodType());
      comparator = linker.upcallStub(compare, type, Arena.global());
    }

    void run() throws Throwable {
      qsort.invokeExact(numbers, 2L, 4L, comparator);
    }

    int compare(MemorySegment left, MemorySegment right) {
      Target.uncheck(work);
      return 0;
    }
  }

  /** A FIFO that answers each read after a delay. A read pins as syscall. */
  static class SlowFile {
    private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
    private final RandomAccessFile out;
    private final InputStream in;

    SlowFile(String fifo) throws IOException {
      out = new RandomAccessFile(fifo, "rw");
      in = new FileInputStream(fifo);
    }

    void read(int millis) throws IOException {
      timer.schedule(() -> Target.uncheck(() -> out.write(0)), millis, TimeUnit.MILLISECONDS);
      in.read();
    }
  }
}
