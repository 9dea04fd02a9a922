import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.lang.ref.WeakReference;
import java.nio.charset.StandardCharsets;
import java.util.function.Consumer;

/**
 * Replaces code while tasks pin in it, so that addresses come to mean other methods and lines. Each such
 * task is named after the frame in that code, as the JVM gives it: "CLASS.METHOD(FILE:LINE)".
 * The class is its own agent, and the tasks "first" and "last" are as in Timed.
 */
public class Reload {
  private static final int ROUNDS = 20;

  private static Instrumentation instrumentation;

  public static void premain(String options, Instrumentation given) {
    instrumentation = given;
  }

  // These differ only in their lines.
  static class Edition0 {
    static void render(Runnable body) {
      body.run();
    }
  }

  static class Edition1 {
    static void render(Runnable body) {
      body.run();
    }
  }

  static class Edition2 {
    static void render(Runnable body) {
      body.run();
    }
  }

  static void setUp() throws Throwable {
    Target.setParallelism(4);
    Pins.sleepInC(0);
    Timed.pinForGood("first");
    Target.step = () -> {
      for (int round = 1; round <= ROUNDS; round++) {
        var page = pinInNewClass(round);
        while (page.get() != null) System.gc();
        pinInRedefinedClass(round);
      }
      Timed.pinForGood("last");
    };
  }

  private static byte[] renamed(String name, String from, String to) {
    var text = new String(Pins.classFile(name), StandardCharsets.ISO_8859_1);
    return text.replace(from, to).getBytes(StandardCharsets.ISO_8859_1);
  }

  private static WeakReference<Class<?>> pinInNewClass(int round) throws Exception {
    String digits = "%04d".formatted(round);
    Class<?> page = new Pins.Loader(null).define(renamed("Page0000", "0000", digits));
    var render = page.getMethod("render" + digits, Runnable.class);
    pinIn(round, body -> Target.uncheck(() -> render.invoke(null, body)));
    return new WeakReference<>(page);
  }

  private static void pinInRedefinedClass(int round) throws Exception {
    String edition = "Edition" + round % 3;
    byte[] classFile = renamed("Reload$" + edition, edition, "Edition0");
    instrumentation.redefineClasses(new ClassDefinition(Edition0.class, classFile));
    pinIn(round, Edition0::render);
  }

  /** Pins under render, which in every other round has been compiled. */
  private static void pinIn(int round, Consumer<Runnable> render) throws InterruptedException {
    for (int i = 0; i < round % 2 * 1000; i++) render.accept(() -> {});
    Target.spawn("unnamed", () -> render.accept(() -> {
      for (var frame : new Throwable().getStackTrace()) {
        if (frame.getMethodName().startsWith("render")) Thread.currentThread().setName(frame.toString());
      }
      Target.uncheck(() -> Pins.sleepInC(60));
    })).join();
  }
}
