import com.sun.net.httpserver.HttpServer;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;

/** Parks a task under the JDK's own HTTP server. It then prints "ready", and exits when stdin closes. */
public class Server {
  static void parkForGood() {
    for (; ; ) LockSupport.park();
  }

  public static void main(String[] args) throws Exception {
    var loopback = InetAddress.getLoopbackAddress();
    var server = HttpServer.create(new InetSocketAddress(loopback, 0), 0);
    var handler = new CompletableFuture<Thread>();
    server.setExecutor(Executors.newVirtualThreadPerTaskExecutor());
    server.createContext("/", exchange -> {
      handler.complete(Thread.currentThread());
      parkForGood();
    });
    server.start();
    try (var client = new Socket(loopback, server.getAddress().getPort())) {
      client.getOutputStream().write("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n".getBytes());
      while (handler.get().getState() != Thread.State.WAITING) Thread.sleep(1);
    }
    System.out.println("ready");
    System.in.readAllBytes();
    Runtime.getRuntime().exit(0);
  }
}
