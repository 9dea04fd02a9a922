import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.function.UnaryOperator;

/**
 * The JVM that the benchmarks look at: Load crowd|service|busy N. Like the Go load it prints
 * "ready ADDRESS", serves /work there, and exits when stdin closes. Load spawn N only runs N tasks.
 */
public class Load {
  static final LongAdder ended = new LongAdder();

  public static void main(String[] args) throws Exception {
    int n = Integer.parseInt(args[1]);
    switch (args[0]) {
      case "spawn" -> {
        spawn(n);
        return;
      }
      case "crowd" -> crowd(n);
      case "service" -> service(n);
      case "busy" -> {
        for (int i = 0; i < n; i++) chain();
      }
      default -> throw new IllegalArgumentException(args[0]);
    }
    System.gc();
    serve(Map.of("/work", query -> ended.sum() + " " + System.nanoTime()));
  }

  /** Answers each path with what its function makes of the query, until stdin closes. */
  static void serve(Map<String, UnaryOperator<String>> pages) throws IOException {
    var server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    pages.forEach((path, page) -> server.createContext(path, exchange -> {
      byte[] body = page.apply(exchange.getRequestURI().getQuery()).getBytes();
      exchange.sendResponseHeaders(200, body.length);
      exchange.getResponseBody().write(body);
      exchange.close();
    }));
    server.start();
    System.out.println("ready 127.0.0.1:" + server.getAddress().getPort());
    System.in.readAllBytes();
    System.exit(0);
  }

  static void spawn(int n) throws InterruptedException {
    var batch = new Thread[1000];
    for (int done = 0; done < n; done += batch.length) {
      int size = Math.min(batch.length, n - done);
      for (int i = 0; i < size; i++) batch[i] = Thread.startVirtualThread(() -> {});
      for (int i = 0; i < size; i++) batch[i].join();
    }
    Thread.sleep(100); // an end is recorded after the join
  }

  static void park(CountDownLatch started) {
    started.countDown();
    for (; ; ) LockSupport.park();
  }

  static final CountDownLatch pinned = new CountDownLatch(1);

  static class Stuck {
    static {
      park(pinned);
    }
  }

  /** Parks n tasks, and pins one in a class initializer. */
  static void crowd(int n) throws InterruptedException {
    var started = new CountDownLatch(n);
    for (int i = 0; i < n; i++) Thread.startVirtualThread(() -> park(started));
    started.await();
    pinOne();
  }

  static void pinOne() throws InterruptedException {
    Thread.startVirtualThread(Stuck::new);
    pinned.await();
  }

  /** Parks n named tasks of an executor in 1,024 different stacks, and pins one more. */
  static void service(int n) throws InterruptedException {
    var started = new CountDownLatch(n);
    var executor = Executors.newThreadPerTaskExecutor(Thread.ofVirtual().name("request-", 0).factory());
    var random = new Random(1);
    for (int i = 0; i < n; i++) {
      // A route ends with its highest digit, so routes differ in length too.
      int route = random.nextInt(1, 257) << 2 | random.nextInt(4);
      executor.submit(() -> handle(route, started));
    }
    started.await();
    pinOne();
  }

  /** The two lowest bits of route choose the wait, and each pair above them one call on the way there. */
  static Object handle(int route, CountDownLatch started) throws InterruptedException {
    int rest = route >> 4 << 2 | route & 3;
    if (route >> 2 == 0) return park(route, started);
    if ((route >> 2 & 3) == 0) return handle(rest, started);
    if ((route >> 2 & 3) == 1) return handle(rest, started);
    if ((route >> 2 & 3) == 2) return handle(rest, started);
    return handle(rest, started);
  }

  static Object park(int wait, CountDownLatch started) throws InterruptedException {
    started.countDown();
    switch (wait) {
      case 0 -> Thread.sleep(Duration.ofDays(1));
      case 1 -> new CountDownLatch(1).await();
      case 2 -> new LinkedBlockingQueue<>().take();
      default -> new CompletableFuture<>().join();
    }
    return null;
  }

  /** Starts a task that computes for some microseconds, and starts the next. */
  static void chain() {
    Thread.startVirtualThread(() -> {
      long x = 1;
      for (int i = 0; i < 10_000; i++) x = (x ^ x >>> 29) * 6364136223846793005L + 1;
      if (x != 0) ended.increment();
      chain();
    });
  }
}
