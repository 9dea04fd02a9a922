import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Parks threads in each wait for a lock that a thread dump shows. With "virtual" they are virtual threads. */
public class Locks {
    static final Object left = new Object(), right = new Object(), mailbox = new Object();
    static final ReentrantLock first = new ReentrantLock(), second = new ReentrantLock();

    static void nap(long millis) {
        LockSupport.parkNanos(millis * 1_000_000);
    }

    static void monitors(Object outer, Object inner) {
        synchronized (outer) {
            nap(300);
            synchronized (inner) {
                nap(1);
            }
        }
    }

    static void locks(ReentrantLock outer, ReentrantLock inner) {
        outer.lock();
        nap(300);
        inner.lock();
    }

    static void await() {
        synchronized (mailbox) {
            try {
                mailbox.wait();
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }
    }

    static void post() {
        synchronized (mailbox) {
            mailbox.notify();
            nap(600_000);
        }
    }

    static void start(boolean virtual, String name, Runnable work) throws Exception {
        if (!virtual) {
            new Thread(work, name).start();
            return;
        }
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work)).setName(name);
    }

    public static void main(String[] args) throws Exception {
        boolean virtual = args.length > 0;
        start(virtual, "left", () -> monitors(left, right));
        start(virtual, "right", () -> monitors(right, left));
        start(virtual, "first", () -> locks(first, second));
        start(virtual, "second", () -> locks(second, first));
        start(virtual, "notified", Locks::await);
        nap(100);
        start(virtual, "waiter", Locks::await);
        nap(100);
        start(virtual, "poster", Locks::post);
        nap(600_000);
    }
}
