import com.sun.net.httpserver.HttpServer;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;

/**
 * The JVM that the benchmarks look at: Load crowd|busy N. It behaves as the Go load does: it prints
 * "ready ADDRESS", serves /work there, and exits when stdin closes. Load spawn N only runs N tasks.
 */
public class Load {
  static final LongAdder ended = new LongAdder();

  public static void main(String[] args) throws Exception {
    int n = Integer.parseInt(args[1]);
    if (args[0].equals("spawn")) {
      spawn(n);
      return;
    }
    if (args[0].equals("crowd")) crowd(n);
    else for (int i = 0; i < n; i++) chain();
    System.gc();

    var server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    server.createContext("/work", exchange -> {
      byte[] body = (ended.sum() + " " + System.nanoTime()).getBytes();
      exchange.sendResponseHeaders(200, body.length);
      exchange.getResponseBody().write(body);
      exchange.close();
    });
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
    Thread.startVirtualThread(Stuck::new);
    pinned.await();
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
