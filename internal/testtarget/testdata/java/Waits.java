import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.concurrent.locks.StampedLock;
import java.util.stream.Collectors;

/**
 * Virtual and platform threads in every kind of wait, for good. It records a line for each, with tabs between:
 * id, name, kind of wait, a label for the object, the ids of the holders, their site, and the peer.
 */
class Waits {
  private static final List<String> record = new ArrayList<>();
  /** Keeps sockets from being closed by the collector. */
  private static final List<Object> kept = new ArrayList<>();

  private static final Map<Object, String> sites = new ConcurrentHashMap<>();
  private static final Object CONSTANT = new Object();

  private final Thread.Builder own, other;
  private final String prefix;

  private Waits(String prefix, Thread.Builder own, Thread.Builder other) {
    this.prefix = prefix;
    this.own = own;
    this.other = other;
  }

  static void setUp(String file) throws Exception {
    Target.setParallelism(32);
    var virtual = new Waits("virtual ", Thread.ofVirtual(), Thread.ofPlatform().daemon());
    var platform = new Waits("platform ", Thread.ofPlatform().daemon(), Thread.ofVirtual());
    for (var waits : List.of(virtual, platform)) {
      waits.monitors();
      waits.locks();
      waits.signals();
      waits.sockets();
    }
    virtual.initializer(() -> First.use(), () -> First.use(), "Waits$First");
    platform.initializer(() -> Second.use(), () -> Second.use(), "Waits$Second");
    var fifo = file + ".fifo";
    new ProcessBuilder("mkfifo", fifo).start().waitFor();
    platform.waiter("opens a FIFO", "other", "", () -> Files.readString(Path.of(fifo)));
    Files.write(Path.of(file), record);
    Target.step = System::gc;
  }

  private Thread start(Thread.Builder builder, String name, Target.Work work) throws Exception {
    var thread = builder.name(prefix + name).start(() -> Target.uncheck(work));
    Hangs.awaitAtRest(thread);
    return thread;
  }

  private Thread expect(Thread thread, String kind, String object, String site, String peer, Thread... holders) {
    var ids = Arrays.stream(holders).map(h -> "" + h.threadId()).collect(Collectors.joining(","));
    var label = object.isEmpty() ? "" : prefix + object;
    record.add(String.join("\t", "" + thread.threadId(), thread.getName(), kind, label, ids, site, peer));
    return thread;
  }

  private Thread waiter(String name, String kind, String object, Target.Work work, Thread... holders) throws Exception {
    return expect(start(own, name, work), kind, object, "", "", holders);
  }

  private Thread holder(String name, Target.Work take) throws Exception {
    return waiter(name, "sleep", "", () -> {
      take.run();
      rest();
    });
  }

  static void rest() throws InterruptedException {
    Thread.sleep(1_800_000);
  }

  /** Notes the site of a lock that the caller takes on the same line, and returns the lock. */
  static <T> T noteSite(T lock) {
    var caller = new Throwable().getStackTrace()[1];
    sites.put(lock, "Waits." + caller.getMethodName() + ":" + caller.getLineNumber());
    return lock;
  }

  static void holdOuter(Object outer, Object inner) throws InterruptedException {
    synchronized (inner) {
      Thread.yield(); // This block has ended by the time that the frame is read.
    }
    synchronized (noteSite(outer)) {
      holdInner(inner);
    }
  }

  static void holdInner(Object inner) throws InterruptedException {
    synchronized (noteSite(new Object())) {
      synchronized (noteSite(inner)) {
        rest();
      }
    }
  }

  static void holdConstant() throws InterruptedException {
    noteSite(CONSTANT); synchronized (CONSTANT) {
      rest();
    }
  }

  static void enter(Object lock) {
    synchronized (lock) {
      throw new IllegalStateException("it was free");
    }
  }

  static void awaitNotice(Object lock) throws InterruptedException {
    synchronized (lock) {
      lock.wait();
    }
  }

  static void notifyAndHold(Object lock) throws InterruptedException {
    synchronized (noteSite(lock)) {
      lock.notify();
      rest();
    }
  }

  private void monitors() throws Exception {
    // These have no monitor when they are locked, so their owner is anonymous.
    Object outer = new Object(), inner = new Object();
    var holder = holder("holds monitors", () -> holdOuter(outer, inner));
    for (var builder : List.of(own, other)) {
      expect(start(builder, "enters outer", () -> enter(outer)), "monitor", "outer", sites.get(outer), "", holder);
    }
    expect(start(own, "enters inner", () -> enter(inner)), "monitor", "inner", sites.get(inner), "", holder);
    if (own instanceof Thread.Builder.OfVirtual) {
      holder = holder("holds a constant", Waits::holdConstant);
      expect(start(own, "enters it", () -> enter(CONSTANT)), "monitor", "constant", sites.get(CONSTANT), "", holder);
    }

    Object silent = new Object(), notified = new Object();
    waiter("waits", "condition", "silent", () -> awaitNotice(silent));
    waiter("waits too", "condition", "silent", () -> awaitNotice(silent));
    var woken = start(own, "is notified", () -> awaitNotice(notified));
    var notifier = holder("notifies", () -> notifyAndHold(notified));
    expect(woken, "monitor", "notified", sites.get(notified), "", notifier);
  }

  private void locks() throws Exception {
    for (var name : List.of("left", "right")) {
      var lock = new ReentrantLock();
      var holder = holder("holds " + name, lock::lock);
      waiter("locks " + name, "mutex", name, lock::lock, holder);
      expect(start(other, "locks " + name + " too", lock::lock), "mutex", name, "", "", holder);
    }
    var guarded = new ReentrantLock();
    var condition = guarded.newCondition();
    var late = start(own, "has awaited", () -> {
      guarded.lock();
      condition.await();
    });
    var keeper = holder("keeps the lock", guarded::lock);
    late.interrupt();
    Target.awaitBlocked(late, "acquire");
    Hangs.awaitAtRest(late);
    expect(late, "mutex", "guarded", "", "", keeper);
    waiter("locks what is guarded", "mutex", "guarded", guarded::lock, keeper);

    var forgotten = new ReentrantLock();
    own.start(forgotten::lock).join();
    waiter("locks what was forgotten", "mutex", "forgotten", forgotten::lock);

    var written = new ReentrantReadWriteLock();
    var writer = holder("writes", written.writeLock()::lock);
    waiter("would read", "read-lock", "written", written.readLock()::lock, writer);
    waiter("would write", "write-lock", "written", written.writeLock()::lock, writer);

    var read = new ReentrantReadWriteLock();
    var readers = new Thread[3];
    for (int i = 0; i < readers.length; i++) readers[i] = holder("reads", read.readLock()::lock);
    var pending = waiter("would write after readers", "write-lock", "read", read.writeLock()::lock, readers);
    waiter("would read after a writer", "read-lock", "read", read.readLock()::lock, pending);

    var stamped = new StampedLock();
    holder("stamps", stamped::writeLock);
    waiter("would stamp", "write-lock", "stamped", stamped::writeLock);
  }

  static void joinScope() throws Exception {
    Target.inScope(() -> {
      rest();
      return null;
    });
  }

  private void signals() throws Exception {
    var latch = new CountDownLatch(1);
    waiter("awaits a latch", "group", "latch", latch::await);
    waiter("awaits it too", "group", "latch", latch::await);
    waiter("takes", "condition", "queue", new LinkedBlockingQueue<>()::take);
    waiter("acquires", "pool", "semaphore", new Semaphore(0)::acquire);
    waiter("gets a promise", "join", "", new CompletableFuture<>()::get);
    waiter("joins a scope", "group", "", Waits::joinScope);
    waiter("parks", "other", "", () -> {
      for (; ; ) LockSupport.park();
    });

    var joined = holder("is joined", () -> {});
    waiter("joins", "join", "joined", joined::join, joined);
    expect(start(other, "joins too", joined::join), "join", "joined", "", "", joined);
    var future = new FutureTask<>(() -> Target.uncheck(Waits::rest), null);
    waiter("gets a result", "join", "future", future::get, holder("computes", future::run));
  }

  private void sockets() throws Exception {
    var loopback = InetAddress.getByName("127.0.0.1");
    var server = new ServerSocket(0, 50, loopback);
    var peer = "127.0.0.1:" + server.getLocalPort();
    var client = new Socket(loopback, server.getLocalPort());
    var accepted = server.accept();
    var channel = SocketChannel.open(new InetSocketAddress(loopback, server.getLocalPort()));
    kept.addAll(List.of(server, server.accept()));
    expect(start(own, "reads an answer", client.getInputStream()::read), "network", "peer", "", peer);
    expect(start(own, "reads a channel", () -> channel.read(ByteBuffer.allocate(1))), "network", "peer", "", peer);
    waiter("reads a request", "network", "", accepted.getInputStream()::read);
    var idle = new ServerSocket(0, 50, loopback);
    waiter("accepts", "network", "", idle::accept);
    waiter("accepts too", "network", "", idle::accept);

    var request = HttpRequest.newBuilder(URI.create("http://" + peer)).build();
    var sender = start(own, "sends", () -> HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()));
    var served = server.accept();
    served.getInputStream().read();
    kept.add(served);
    Target.awaitBlocked(sender, "waitingGet");
    Hangs.awaitAtRest(sender);
    expect(sender, "network", "peer", "", peer);
  }

  static class First {
    static {
      Target.uncheck(Waits::rest);
    }

    static void use() {}
  }

  static class Second {
    static {
      Target.uncheck(Waits::rest);
    }

    static void use() {}
  }

  private void initializer(Target.Work first, Target.Work second, String name) throws Exception {
    var holder = holder("initializes", first);
    var frame = Arrays.stream(holder.getStackTrace()).filter(f -> f.getClassName().equals(name)).findFirst().get();
    var site = name + ".<clinit>:" + frame.getLineNumber();
    expect(start(own, "needs a class", second), "class-init", "class", site, "", holder);
  }
}
