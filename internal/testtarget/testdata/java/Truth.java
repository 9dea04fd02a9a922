package org.example.truth;

import com.sun.management.HotSpotDiagnosticMXBean;
import com.sun.management.HotSpotDiagnosticMXBean.ThreadDumpFormat;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** The JVM's own account of its threads. It needs the package jdk.internal.vm opened. */
public class Truth {
  /**
   * Writes two files in a folder: threads.json, as Thread.dump_to_file does, and states, with a line
   * "ID STATE" for each virtual thread. Before JDK 25 the dump says neither which are virtual nor their states.
   */
  public static void write(String folder) throws Exception {
    var lines = new ArrayList<String>();
    addStates(Class.forName("jdk.internal.vm.ThreadContainers").getMethod("root").invoke(null), lines);
    Files.write(Path.of(folder, "states"), lines);

    Path dump = Path.of(folder, "threads.json");
    Files.deleteIfExists(dump);
    var diagnostics = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
    diagnostics.dumpThreads(dump.toString(), ThreadDumpFormat.JSON);
  }

  private static void addStates(Object container, List<String> lines) throws Exception {
    for (Object member : list(container, "threads")) {
      if (member instanceof Thread thread && thread.isVirtual()) {
        lines.add(thread.threadId() + " " + thread.getState());
      }
    }
    for (Object child : list(container, "children")) addStates(child, lines);
  }

  private static List<?> list(Object container, String method) throws Exception {
    return ((Stream<?>) Class.forName("jdk.internal.vm.ThreadContainer").getMethod(method).invoke(container)).toList();
  }
}
