package org.example.driver;

/** Stands for a library that the application cannot edit. */
public class Connection {
  public synchronized void query(long millis) throws InterruptedException {
    Thread.sleep(millis);
  }
}
