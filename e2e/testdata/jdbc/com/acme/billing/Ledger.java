package com.acme.billing;

/** The bank's own code, in a package that is not beside its main class. */
public class Ledger {
    public static void post() {
        org.pgish.Statement.execute();
    }
}
