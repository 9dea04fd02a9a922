package com.example.bank;

/** Blocks in one driver from two places. */
public class Bank {
    static void refund() {
        org.pgish.Statement.execute();
    }

    static void checkout() {
        com.acme.billing.Ledger.post();
    }

    public static void main(String[] args) throws InterruptedException {
        Thread.startVirtualThread(Bank::refund);
        Thread.startVirtualThread(Bank::checkout);
        System.out.println("ready");
        Thread.sleep(120_000);
    }
}
