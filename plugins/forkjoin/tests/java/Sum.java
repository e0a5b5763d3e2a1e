import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.RecursiveTask;

/**
 * Adds up a slice of an array. The statements stand on the same lines as those of the example in Verma and Arora's
 * paper, so that the numbers of its dependences and sequences apply.
 */
@SuppressWarnings("serial")
class Sum extends RecursiveTask<Long> {
    /** The longest slice that is not split. */
    static final int CUTOFF = 5000;

    final int[] values;
    final int from;
    final int to;

    Sum(int[] values, int from, int to) {
        this.values = values;
        this.from = from;
        this.to = to;
    }

    @Override protected Long compute() {
        // Short slices are not worth a task.
        if (to - from <= CUTOFF) {

            long total = 0;
            for (int at = from; at < to; at++)
                total += values[at];
            return total;

        } else {

            int middle = (from + to) >>> 1;
            Sum lower = new Sum(values, from, middle);
            Sum upper = new Sum(values, middle, to);
            lower.fork();
            long upperTotal = upper.compute();
            System.out.println("upper half done");
            long lowerTotal = lower.join();
            return lowerTotal + upperTotal;
        }
    }

    static long of(int[] values) {
        return ForkJoinPool.commonPool().invoke(new Sum(values, 0, values.length));
    }
}
