import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/** Prints the steps of one run of compute() as they happen, each named after the line of its caller. */
class Trace {
    private static final AtomicInteger RUNS = new AtomicInteger();
    private final int run = RUNS.incrementAndGet();
    private int forks;

    void step(String kind) {
        print(label(kind));
    }

    /** Prints a fork, and gives what the child calls when it runs. */
    Runnable fork() {
        String fork = label(":fork");
        print(fork);
        String child = fork.replace(":fork", ":child#" + ++forks);
        return () -> print(child);
    }

    private static String label(String kind) {
        StackTraceElement caller = new Throwable().getStackTrace()[2];
        return caller.getClassName() + "/" + caller.getLineNumber() + kind;
    }

    private void print(String label) {
        LockSupport.parkNanos(ThreadLocalRandom.current().nextInt(200_000));
        System.out.println(run + " " + label);
    }
}
