import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import jdk.jfr.Event;
import jdk.jfr.Name;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordingFile;

/** Prints "ready", and then does its scenario's step and prints "done" for each line that it reads. */
public class Recorded {
  interface Step {
    void run() throws Exception;
  }

  @Name("test.Own")
  static class Own extends Event {}

  public static void main(String[] args) throws Exception {
    Step step =
        switch (args[0]) {
          case "idle" -> () -> {};
          case "submits" -> Recorded::submit;
          case "churn" -> Recorded::churn;
          case "in-memory" -> recordInMemory();
          default -> throw new IllegalArgumentException(args[0]);
        };
    System.out.println("ready");
    for (int c; (c = System.in.read()) >= 0; ) {
      if (c == '\n') {
        step.run();
        System.out.println("done");
      }
    }
    System.exit(0);
  }

  /** Has five submits fail, and runs three tasks of at least 30 ms. */
  static void submit() throws Exception {
    var type = Class.forName("java.lang.ThreadBuilders$VirtualThreadBuilder");
    var builder = type.getDeclaredConstructor(Executor.class);
    builder.setAccessible(true);
    Executor refusing =
        task -> {
          throw new RejectedExecutionException("no room");
        };
    for (int i = 0; i < 5; i++) {
      try {
        ((Thread.Builder) builder.newInstance(refusing)).start(() -> {});
      } catch (RejectedExecutionException expected) {
        // The JVM has recorded it.
      }
    }
    for (int i = 0; i < 3; i++) Thread.startVirtualThread(Recorded::nap).join();
  }

  static void nap() {
    try {
      Thread.sleep(30);
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  /** Runs 500,000 empty tasks. */
  static void churn() {
    for (int batch = 0; batch < 50; batch++) {
      try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
        for (int i = 0; i < 10_000; i++) executor.execute(() -> {});
      }
    }
  }

  /** Records 700 events in memory. The step prints on stderr how many of them the recording still has. */
  static Step recordInMemory() {
    var recording = new Recording();
    recording.setToDisk(false);
    recording.enable(Own.class);
    recording.start();
    for (int i = 0; i < 700; i++) new Own().commit();
    return () -> {
      Path file = Files.createTempFile("own", ".jfr");
      recording.dump(file);
      var events = RecordingFile.readAllEvents(file).stream();
      System.err.println("kept " + events.filter(e -> e.getEventType().getName().equals("test.Own")).count());
      Files.delete(file);
    };
  }
}
