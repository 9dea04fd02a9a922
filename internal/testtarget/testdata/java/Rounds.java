import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;

/**
 * Makes rounds of four waits, one for each reason, each in a new task. A round lasts until the test has seen
 * it reported, so the right count is exact however little CPU the watcher gets.
 *
 * <p>The task "first" is pinned from the start. The first step begins the first round. Each later step ends a
 * round, and the last also saves a record with a line "METHOD BEGAN ENDED" for each wait, in Unix nanoseconds.
 */
class Rounds {
  /** How long a round lasts if it is reported in time. */
  private static final Duration LEAST_TIME = Duration.ofMillis(50);

  private static final FunctionDescriptor ON_SEMAPHORE =
      FunctionDescriptor.of(ValueLayout.JAVA_INT, ValueLayout.ADDRESS);
  private static final MethodHandle semInit =
      Pins.cFunction("sem_init", ON_SEMAPHORE.appendArgumentLayouts(ValueLayout.JAVA_INT, ValueLayout.JAVA_INT));
  private static final MethodHandle semWait = Pins.cFunction("sem_wait", ON_SEMAPHORE);
  private static final MethodHandle semPost = Pins.cFunction("sem_post", ON_SEMAPHORE);

  private final Semaphore toMonitor = new Semaphore(0);
  private final Semaphore toInitializer = new Semaphore(0);
  private final MemorySegment toC = Arena.global().allocate(64, 8);
  private final RandomAccessFile toFile;
  private final InputStream file;

  private final Queue<String> record = new ConcurrentLinkedQueue<>();
  private final Path recordFile;
  private final List<Thread> waiting = new ArrayList<>();
  private Instant roundBegan;
  private int roundsLeft;

  Rounds(String fifo, int rounds, String recordFile) throws Throwable {
    Target.setParallelism(8);
    this.roundsLeft = rounds;
    this.recordFile = Path.of(recordFile);
    toFile = new RandomAccessFile(fifo, "rw");
    file = new FileInputStream(fifo);
    int unused = (int) semInit.invokeExact(toC, 0, 0);
    // The first round loads classes, which may itself take as long as a pin.
    beginRound();
    endRound();
    record.clear();
    Timed.pinForGood("first");
  }

  void step() throws Throwable {
    if (!waiting.isEmpty()) endRound();
    if (roundsLeft-- > 0) {
      beginRound();
    } else {
      Files.write(recordFile, record);
    }
  }

  private void beginRound() {
    roundBegan = Instant.now();
    begin("waitInMonitor", this::waitInMonitor);
    begin("waitInInitializer", () -> Pins.inInitializer(this::waitInInitializer));
    begin("waitInC", this::waitInC);
    begin("waitInFile", this::waitInFile);
  }

  private void begin(String method, Target.Work wait) {
    waiting.add(Target.spawn(method, () -> {
      long began = unixNanos();
      wait.run();
      long ended = unixNanos();
      record.add("Rounds." + method + " " + began + " " + ended);
    }));
  }

  private void endRound() throws Throwable {
    Thread.sleep(Duration.between(Instant.now(), roundBegan.plus(LEAST_TIME)));
    toMonitor.release();
    toInitializer.release();
    int unused = (int) semPost.invokeExact(toC);
    toFile.write(0);
    for (Thread task : waiting) task.join();
    waiting.clear();
  }

  private static long unixNanos() {
    return Duration.between(Instant.EPOCH, Instant.now()).toNanos();
  }

  private synchronized void waitInMonitor() throws InterruptedException {
    toMonitor.acquire();
  }

  private void waitInInitializer() throws InterruptedException {
    toInitializer.acquire();
  }

  private void waitInC() throws Throwable {
    int unused = (int) semWait.invokeExact(toC);
  }

  private void waitInFile() throws IOException {
    file.read();
  }
}
