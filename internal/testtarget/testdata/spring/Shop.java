package com.example.shop;

import java.sql.DriverManager;
import java.util.Map;
import org.example.truth.Truth;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/**
 * A service on virtual threads with three database connections: Shop TRUTH_FOLDER. It prints "ready port=N",
 * writes the truth for each line on stdin, and exits when that closes. Item 1 is locked for good, and item 0
 * spends its delay in a transaction.
 */
@SpringBootApplication
@RestController
public class Shop {
  private static final String DATABASE = "jdbc:h2:mem:shop;LOCK_TIMEOUT=1800000";

  private final JdbcTemplate database;
  private final Ledger ledger;

  Shop(JdbcTemplate database, Ledger ledger) {
    this.database = database;
    this.ledger = ledger;
  }

  /** Keeps a connection that none of its own frames refers to. */
  @Service
  static class Ledger {
    @Transactional
    public void settle(int delay) throws InterruptedException {
      Thread.sleep(delay);
    }
  }

  @GetMapping("/order")
  String order(@RequestParam("item") int item, @RequestParam("delay") int delay) throws InterruptedException {
    if (item == 0) ledger.settle(delay);
    reserve(item);
    ship(delay);
    return "ok";
  }

  private void reserve(int item) {
    database.update("update stock set sold = sold + 1 where item = ?", item);
  }

  private void ship(int delay) throws InterruptedException {
    Thread.sleep(delay);
  }

  public static void main(String[] args) throws Exception {
    System.setProperty("jdk.virtualThreadScheduler.parallelism", "4");
    Class.forName("org.h2.Driver");
    try (var locker = DriverManager.getConnection(DATABASE, "sa", "")) {
      var statement = locker.createStatement();
      statement.execute("create table stock(item int primary key, sold int) as select x, 0 from system_range(1, 9)");
      locker.setAutoCommit(false);
      statement.execute("update stock set sold = 1 where item = 1");

      var application = new SpringApplication(Shop.class);
      application.setDefaultProperties(Map.of(
          "server.address", "127.0.0.1",
          "server.port", "0",
          "server.tomcat.basedir", args[0],
          "spring.threads.virtual.enabled", "true",
          "spring.datasource.url", DATABASE,
          "spring.datasource.username", "sa",
          "spring.datasource.hikari.maximum-pool-size", "3",
          "spring.datasource.hikari.connection-timeout", "1800000",
          "spring.main.banner-mode", "off",
          "logging.level.root", "off"));
      System.out.println("ready port=" + application.run().getEnvironment().getProperty("local.server.port"));
      for (int c; (c = System.in.read()) >= 0; ) {
        if (c == '\n') {
          Truth.write(args[0]);
          System.out.println("done");
        }
      }
      Runtime.getRuntime().halt(0);
    }
  }
}
