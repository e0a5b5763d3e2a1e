package base;

public class Statistics {
    static long visits;

    public static void visit() {
        visits++;
    }
}
