/** A pattern. Reload makes classes from it that have other digits in each of their names. */
public class Page0000 {
  public static void render0000(Runnable body) {
    body.run();
  }
}
