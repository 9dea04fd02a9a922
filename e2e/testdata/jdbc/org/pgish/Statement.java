package org.pgish;

import java.io.IOException;

/** A driver that blocks its caller's carrier in a native method, on any JDK. */
public class Statement {
    public static void execute() {
        readMore();
    }

    private static void readMore() {
        try (var fifo = new java.io.FileInputStream(System.getProperty("fifo"))) {
            fifo.read();
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
    }
}
