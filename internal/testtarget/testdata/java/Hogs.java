import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.CountDownLatch;

/**
 * A JVM with two carriers, whose four tasks take turns: it is busy, always has some queued, and is healthy.
 * It also has 20 tasks in askPrice that wait for the printed address, which is a slow-peer. A line on
 * stdin has two of the four keep their carriers in crunch, which is cpu-starvation.
 */
public class Hogs {
  static final int CARRIERS = 2;
  static final CountDownLatch hogs = new CountDownLatch(CARRIERS);
  static volatile boolean isGreedy;
  static volatile long sum;

  public static void main(String[] args) throws Throwable {
    Target.setParallelism(CARRIERS);
    try (var silent = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1"))) {
      for (int i = 0; i < 20; i++) Target.awaitBlocked(Target.spawn("asker", () -> askPrice(silent)), "read");
      // With so few, the same ones are often on the carriers at two looks.
      for (int i = 0; i < 2 * CARRIERS; i++) Target.spawn("polite", Hogs::takeTurns);
      System.out.println("ready silent=127.0.0.1:" + silent.getLocalPort());
      while (System.in.read() >= 0) {
        isGreedy = true;
        hogs.await();
        System.out.println("done");
      }
    }
  }

  static void askPrice(ServerSocket server) throws IOException {
    try (var socket = new Socket(server.getInetAddress(), server.getLocalPort())) {
      socket.getInputStream().read();
    }
  }

  static void takeTurns() {
    for (; !isGreedy; Thread.yield()) {
      for (int i = 0; i < 100_000; i++) sum++;
    }
    Thread.currentThread().setName("hog");
    hogs.countDown();
    crunch();
  }

  static void crunch() {
    for (; ; ) sum++;
  }
}
