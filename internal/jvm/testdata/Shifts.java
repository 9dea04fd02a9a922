import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Parks 3,000 named workers, and 50 tasks behind a lock, and prints "ready". For each line on stdin it has 100
 * workers come back to their waits, 100 wait at another line, and 100 give way to new ones, and renames 100. It also
 * runs 1,000 tasks and 50 platform threads to their ends. Every other time it then collects. It prints "done".
 */
public class Shifts {
  static class Worker implements Runnable {
    final Semaphore orders = new Semaphore(0);
    final Thread thread;
    volatile boolean isLeft = true, quits;
    volatile int turns;

    Worker(String name) {
      thread = Thread.ofVirtual().name(name).unstarted(this);
      thread.start();
    }

    public void run() {
      for (; !quits; turns++) {
        if (isLeft) {
          orders.acquireUninterruptibly();
        } else {
          orders.acquireUninterruptibly(1);
        }
      }
    }

    void turn() {
      int before = turns;
      orders.release();
      while (turns == before) Thread.yield();
    }
  }

  static void awaitRest(Thread thread) {
    while (thread.getState() != Thread.State.WAITING) Thread.yield();
  }

  static void runToEnd(Thread.Builder builder, int n) throws InterruptedException {
    for (int i = 0; i < n; i++) builder.start(() -> {}).join();
  }

  /** Makes garbage until the young generation has been collected, which leaves the old one in place. */
  static void collectYoung() {
    var canary = new java.lang.ref.WeakReference<>(new Object());
    while (canary.get() != null) garbage = new byte[1024];
  }

  static volatile byte[] garbage;

  public static void main(String[] args) throws Exception {
    var lock = new ReentrantLock();
    lock.lock();
    for (int i = 0; i < 50; i++) awaitRest(Thread.ofVirtual().name("locker").start(lock::lock));
    var workers = new Worker[3000];
    for (int i = 0; i < workers.length; i++) workers[i] = new Worker("worker-" + i);
    for (var worker : workers) awaitRest(worker.thread);
    System.gc();
    System.out.println("ready");
    for (int step = 1; System.in.read() >= 0; step++) {
      for (int i = step % 20; i < workers.length; i += 30) {
        workers[i].turn();
        workers[i + 1].isLeft ^= true;
        workers[i + 1].turn();
        workers[i + 2].quits = true;
        workers[i + 2].orders.release();
        workers[i + 2].thread.join();
        workers[i + 2] = new Worker("hired-" + step);
        workers[i + 3].thread.setName("renamed-" + step);
      }
      runToEnd(Thread.ofVirtual(), 1000);
      runToEnd(Thread.ofPlatform(), 50);
      for (var worker : workers) awaitRest(worker.thread);
      if (step % 4 == 0) System.gc();
      if (step % 4 == 2) collectYoung();
      System.out.println("done");
    }
    Runtime.getRuntime().exit(0);
  }
}
