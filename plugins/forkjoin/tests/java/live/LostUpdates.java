import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.RecursiveAction;

/** Counts the leaves of a tree of tasks until the count comes out wrong, and prints both numbers. */
public class LostUpdates extends RecursiveAction {
    static int leaves;
    final int depth;

    LostUpdates(int depth) { this.depth = depth; }

    protected void compute() {
        if (depth == 0) leaves = later(leaves) + 1; // conflict leaves
        else invokeAll(new LostUpdates(depth - 1), new LostUpdates(depth - 1));
    }

    /** Lets another thread in, so that the race shows on a single core too. */
    static int later(int value) {
        java.util.concurrent.locks.LockSupport.parkNanos(100_000);
        return value;
    }

    public static void main(String[] arguments) {
        ForkJoinPool pool = new ForkJoinPool(4);
        int attempts = 0;
        do {
            leaves = 0;
            pool.invoke(new LostUpdates(6));
        } while (leaves == 64 && ++attempts < 100);
        System.out.println(leaves + " of 64");
    }
}
