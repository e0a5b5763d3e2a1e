import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;

/** Tasks that report their steps while they run on a real pool. */
public class Observed {
    static final AtomicInteger TICKS = new AtomicInteger();

    public static void main(String[] arguments) {
        for (int threads = 1; threads <= 4; threads++) {
            ForkJoinPool pool = new ForkJoinPool(threads);
            pool.invoke(new Pair(6, () -> {}));
            pool.invoke(new Fan(2, 5, () -> {}));
        }
    }
}

class Pair extends RecursiveAction {
    final int depth;
    final Runnable started;

    Pair(int depth, Runnable started) { this.depth = depth; this.started = started; }

    protected void compute() { Trace trace = new Trace(); started.run(); trace.step(":start");
        if (depth == 0) {
            trace.step(""); Observed.TICKS.incrementAndGet();
            return;
        }
        ForkJoinTask<Void> left = new Pair(depth - 1, trace.fork()).fork();
        trace.step(":call"); new Pair(depth - 1, () -> {}).compute();
        trace.step(""); Observed.TICKS.incrementAndGet();
        left.join(); trace.step(":join");
    }
}

class Fan extends RecursiveAction {
    final int width, depth;
    final Runnable started;

    Fan(int width, int depth, Runnable started) { this.width = width; this.depth = depth; this.started = started; }

    protected void compute() { Trace trace = new Trace(); started.run(); trace.step(":start");
        List<ForkJoinTask<Void>> parts = new ArrayList<>();
        for (int i = 0; i < width; i++) {
            parts.add(new Fan(Math.min(depth, 2 - i), depth - 1, trace.fork()).fork());
        }
        for (ForkJoinTask<Void> part : parts) {
            part.join(); trace.step(":join");
        }
    }
}
