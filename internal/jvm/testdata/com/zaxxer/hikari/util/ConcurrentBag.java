package com.zaxxer.hikari.util;

import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.TimeUnit;

/** Stands in for a version of HikariCP whose bag has other fields. One thread waits to borrow from it. */
public class ConcurrentBag {
  private final SynchronousQueue<Object> handoffQueue = new SynchronousQueue<>(true);

  void borrow() {
    try {
      handoffQueue.poll(1, TimeUnit.HOURS);
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  public static void main(String[] args) throws Exception {
    var borrower = Thread.startVirtualThread(new ConcurrentBag()::borrow);
    while (borrower.getState() != Thread.State.TIMED_WAITING) Thread.sleep(1);
    System.out.println("ready");
    System.in.readAllBytes();
  }
}
