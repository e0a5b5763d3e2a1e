import java.util.*;
import java.util.concurrent.*;

class Walk extends RecursiveAction {
    static int seen;
    int[] cells = new int[4];
    List<Walk> children;

    protected void compute() {
        List<Walk> forked = new ArrayList<>();
        for (int i = 0; i < 2; i++) {
            switch (cells[i * 2 + 1] >> 1) { case 0 -> forked.add(new Walk()); default -> seen++; }
        }
        children.stream().map(child -> child.fork()).forEach(ForkJoinTask::join);
        try { invokeAll(forked); } finally { synchronized (this) { cells[0] -= seen % 3; } }
    }
}
