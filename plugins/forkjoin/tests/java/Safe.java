import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.*;

/** Shared state that is used safely. Nothing here is a finding. */
class Safe {
    static int[] data;

    static class Atomics extends Halves {
        static final AtomicInteger COUNT = new AtomicInteger();
        static final LongAdder TOTAL = new LongAdder();
        static final AtomicIntegerArray BINS = new AtomicIntegerArray(8);
        static final AtomicBoolean FOUND = new AtomicBoolean();
        Halves part() { return new Atomics(); }
        void leaf() {
            COUNT.incrementAndGet();
            TOTAL.add(hi - lo);
            BINS.incrementAndGet(data[lo]);
            if (!FOUND.get()) FOUND.set(true);
            for (int old; (old = COUNT.get()) < lo && !COUNT.compareAndSet(old, lo); ) Thread.onSpinWait();
        }
    }

    static class VolatileFlag extends Halves {
        static volatile boolean found;
        Halves part() { return new VolatileFlag(); }
        void leaf() {
            if (!found && data[lo] == 7) found = true;
        }
    }

    static class ConcurrentSet extends Halves {
        static void start() { run(ConcurrentHashMap.newKeySet()); }
        static void run(Set<Integer> seen) { new ConcurrentSet(seen).invoke(); }
        final Set<Integer> seen;
        ConcurrentSet(Set<Integer> seen) { this.seen = seen; }
        Halves part() { return new ConcurrentSet(seen); }
        void leaf() {
            for (int i = lo; i < hi; i++) if (seen.add(data[i])) System.out.println(i);
        }
    }

    static class SynchronizedList extends Halves {
        static final List<Integer> ALL = Collections.synchronizedList(new ArrayList<>());
        Halves part() { return new SynchronizedList(); }
        void leaf() {
            ALL.add(lo);
        }
    }

    static class AtomicMapMethods extends Halves {
        final ConcurrentMap<Integer, Integer> counts;
        AtomicMapMethods(ConcurrentMap<Integer, Integer> counts) { this.counts = counts; }
        Halves part() { return new AtomicMapMethods(counts); }
        void leaf() {
            for (int i = lo; i < hi; i++) counts.merge(data[i], 1, Integer::sum);
            if (counts.get(-1) == null) counts.putIfAbsent(-1, 0);
        }
    }

    static class OwnKeys extends Halves {
        final ConcurrentMap<Integer, Integer> squares;
        OwnKeys(ConcurrentMap<Integer, Integer> squares) { this.squares = squares; }
        Halves part() { return new OwnKeys(squares); }
        void leaf() {
            for (int i = lo; i < hi; i++) if (!squares.containsKey(i)) squares.put(i, i * i);
        }
    }

    static class Monitor extends Halves {
        final HashSet<Integer> seen;
        Monitor(HashSet<Integer> seen) { this.seen = seen; }
        Halves part() { return new Monitor(seen); }
        void leaf() {
            synchronized (seen) {
                if (!seen.contains(lo)) seen.add(lo);
            }
        }
    }

    static class LockedCheckThenAct extends Halves {
        static final Set<Integer> SEEN = ConcurrentHashMap.newKeySet();
        Halves part() { return new LockedCheckThenAct(); }
        void leaf() {
            synchronized (SEEN) {
                if (!SEEN.contains(data[lo])) SEEN.add(data[lo]);
            }
        }
    }

    static class StaticSynchronized extends Halves {
        static int count;
        static synchronized void bump() { count++; }
        Halves part() { return new StaticSynchronized(); }
        void leaf() {
            bump();
        }
    }

    static class SynchronizedObject extends Halves {
        static class Tally {
            private long total;
            synchronized void add(long amount) { total += amount; }
        }
        final Tally tally;
        SynchronizedObject(Tally tally) { this.tally = tally; }
        Halves part() { return new SynchronizedObject(tally); }
        void leaf() {
            tally.add(hi - lo);
        }
    }

    static class SharedLock extends Halves {
        static int count;
        final Lock lock;
        SharedLock(Lock lock) { this.lock = lock; }
        Halves part() { return new SharedLock(lock); }
        void leaf() {
            lock.lock();
            try {
                count++;
            } finally {
                lock.unlock();
            }
        }
    }

    static class ReadAndWriteLocks extends Halves {
        static int best;
        static final ReadWriteLock LOCK = new ReentrantReadWriteLock();
        static final Lock READ = LOCK.readLock(), WRITE = LOCK.writeLock();
        Halves part() { return new ReadAndWriteLocks(); }
        void leaf() {
            READ.lock();
            boolean better = data[lo] > best;
            READ.unlock();
            WRITE.lock();
            if (better) best = Math.max(best, data[lo]);
            WRITE.unlock();
        }
    }

    static class StripedLocks extends Halves {
        static final Object[] LOCKS = {new Object(), new Object(), new Object(), new Object()};
        final int[] bins;
        StripedLocks(int[] bins) { this.bins = bins; }
        Halves part() { return new StripedLocks(bins); }
        void leaf() {
            for (int i = lo; i < hi; i++) {
                synchronized (LOCKS[data[i] % 4]) { bins[data[i]]++; }
            }
        }
    }

    static class FirstWins extends Halves {
        static final AtomicBoolean CLAIMED = new AtomicBoolean();
        static int winner;
        Halves part() { return new FirstWins(); }
        void leaf() {
            if (CLAIMED.compareAndSet(false, true)) winner = lo;
        }
    }

    static class Tickets extends Halves {
        static final AtomicInteger NEXT = new AtomicInteger();
        final int[] out;
        Tickets(int[] out) { this.out = out; }
        Halves part() { return new Tickets(out); }
        void leaf() {
            for (int i = lo; i < hi; i++) out[NEXT.getAndIncrement()] = i;
        }
    }

    static class OwnState extends Halves {
        static final ThreadLocal<StringBuilder> BUFFER = ThreadLocal.withInitial(StringBuilder::new);
        final List<Integer> found = new ArrayList<>();
        long total;
        Halves part() { return new OwnState(); }
        void leaf() {
            int[] bins = new int[8];
            for (int i = lo; i < hi; i++) {
                bins[data[i]]++;
                found.add(i);
                total += data[i];
            }
            BUFFER.get().append(total);
        }
    }

    static class OwnRange extends Halves {
        final int[] out;
        OwnRange(int[] out) { this.out = out; }
        Halves part() { return new OwnRange(out); }
        void leaf() {
            for (int i = lo; i < hi; i++) out[i] = data[i - 1] + data[i + 1];
            for (int i = lo + 1; i < hi; i++) out[i] += out[i - 1];
            for (int i = lo; i < hi; i++) if (i > lo) out[i - 1]--;
            Arrays.sort(out, lo, hi);
            System.arraycopy(data, lo, out, lo, hi - lo);
        }
    }

    static class OwnRows extends Halves {
        final int[][] grid;
        OwnRows(int[][] grid) { this.grid = grid; }
        Halves part() { return new OwnRows(grid); }
        void leaf() {
            for (int i = lo; i < hi; i++) for (int j = 0; j < grid[i].length; j++) grid[i][j] += j;
        }
    }

    static class OwnPixels extends Halves {
        static int width;
        final int[] pixels;
        OwnPixels(int[] pixels) { this.pixels = pixels; }
        Halves part() { return new OwnPixels(pixels); }
        void leaf() {
            for (int y = lo; y < hi; y++) for (int x = 0; x < width; x++) pixels[y * width + x] = x;
        }
    }

    static class OwnListSlots extends Halves {
        final List<Integer> list;
        OwnListSlots(List<Integer> list) { this.list = list; }
        Halves part() { return new OwnListSlots(list); }
        void leaf() {
            for (int i = lo; i < hi; i++) list.set(i, list.get(i) + list.size());
        }
    }

    static class OwnObjects extends Halves {
        static class Point { int x; }
        final Point[] points;
        OwnObjects(Point[] points) { this.points = points; }
        Halves part() { return new OwnObjects(points); }
        void leaf() {
            for (int i = lo; i < hi; i++) points[i].x++;
        }
    }

    static class SlotOfChunk extends Halves {
        final int[] totals;
        SlotOfChunk(int[] totals) { this.totals = totals; }
        Halves part() { return new SlotOfChunk(totals); }
        void leaf() {
            totals[lo / 50] = hi - lo;
        }
    }

    static class ReadAfterJoin extends RecursiveAction {
        static long grandTotal;
        final int n, depth;
        final List<Integer> found = new ArrayList<>();
        long result;
        ReadAfterJoin(int n, int depth) { this.n = n; this.depth = depth; }
        protected void compute() {
            if (n < 2) {
                found.add(n);
                return;
            }
            ReadAfterJoin a = new ReadAfterJoin(n - 1, depth + 1), b = new ReadAfterJoin(n - 2, depth + 1);
            a.fork();
            b.compute();
            found.addAll(b.found);
            a.join();
            found.addAll(a.found);
            result = a.result + b.result;
            if (depth == 0) grandTotal = result;
        }
        static long start() {
            new ForkJoinPool().invoke(new ReadAfterJoin(20, 0));
            return grandTotal;
        }
    }

    static class MergeSort extends RecursiveAction {
        final int[] values, spare;
        final int first, last;
        MergeSort(int[] values, int[] spare, int first, int last) {
            this.values = values; this.spare = spare; this.first = first; this.last = last;
        }
        protected void compute() {
            if (first >= last) return;
            int mid = (first + last) / 2;
            invokeAll(new MergeSort(values, spare, first, mid), new MergeSort(values, spare, mid + 1, last));
            for (int i = first; i <= last; i++) spare[i] = values[i];
            int a = first, b = mid + 1, to = first;
            while (a <= mid && b <= last) values[to++] = spare[a] <= spare[b] ? spare[a++] : spare[b++];
            while (a <= mid) values[to++] = spare[a++];
        }
        static void sort(int[] values) { new MergeSort(values, new int[values.length], 0, values.length - 1).invoke(); }
    }

    static class QuickSort extends RecursiveAction {
        final int[] values;
        final int first, last;
        QuickSort(int[] values, int first, int last) { this.values = values; this.first = first; this.last = last; }
        protected void compute() {
            if (last - first < 16) {
                for (int i = first + 1; i <= last; i++)
                    for (int j = i; j > first && values[j - 1] > values[j]; j--) swap(j, j - 1);
                return;
            }
            swap(last, first + ThreadLocalRandom.current().nextInt(last - first));
            int below = first - 1;
            for (int i = first; i < last; i++) if (values[i] < values[last]) swap(++below, i);
            swap(below + 1, last);
            invokeAll(new QuickSort(values, first, below), new QuickSort(values, below + 2, last));
        }
        void swap(int a, int b) { int kept = values[a]; values[a] = values[b]; values[b] = kept; }
        static void sort() { new QuickSort(new int[1000], 0, 999).invoke(); }
    }

    static class Quadrants extends RecursiveAction {
        final int[][] grid;
        final int row, column, size;
        Quadrants(int[][] grid, int row, int column, int size) {
            this.grid = grid; this.row = row; this.column = column; this.size = size;
        }
        protected void compute() {
            int half = size / 2;
            if (half < 8) {
                for (int i = row; i < row + size; i++) for (int j = column; j < column + size; j++) grid[i][j]++;
                return;
            }
            invokeAll(new Quadrants(grid, row, column, half), new Quadrants(grid, row, column + half, half),
                new Quadrants(grid, row + half, column, half), new Quadrants(grid, row + half, column + half, half));
        }
    }

    static class ConcurrentByDefault extends RecursiveAction {
        final Set<Integer> seen;
        final int n;
        ConcurrentByDefault(int n) { this(ConcurrentHashMap.newKeySet(), n); }
        ConcurrentByDefault(Set<Integer> seen, int n) { this.seen = seen; this.n = n; }
        protected void compute() {
            if (n > 0 && seen.add(n)) invokeAll(new ConcurrentByDefault(seen, n / 2), new ConcurrentByDefault(seen, n / 3));
        }
    }

    static class OwnSubtree extends RecursiveAction {
        static class Node { Node left, right; int depth; }
        final Node node;
        OwnSubtree(Node node) { this.node = node; }
        protected void compute() {
            if (node == null) return;
            node.depth++;
            invokeAll(new OwnSubtree(node.left), new OwnSubtree(node.right));
        }
    }

    static class OwnCopy extends RecursiveAction {
        final int[] board;
        final List<Integer> moves;
        OwnCopy(int[] board, List<Integer> moves) { this.board = board; this.moves = moves; }
        protected void compute() {
            board[moves.size()] = 1;
            moves.add(1);
            List<OwnCopy> next = new ArrayList<>();
            for (int i = moves.size(); i < board.length; i++) next.add(new OwnCopy(board.clone(), new ArrayList<>(moves)));
            invokeAll(next);
        }
    }

    static class OneAfterAnother extends RecursiveAction {
        static int count;
        protected void compute() {
            count++;
            if (count > 9) return;
            new OneAfterAnother().invoke();
            new OneAfterAnother().compute();
        }
    }

    static int capturedSlots(int tasks) {
        int[] results = new int[tasks];
        List<RecursiveAction> all = new ArrayList<>();
        for (int i = 0; i < tasks; i++) {
            int slot = i;
            all.add(new RecursiveAction() {
                protected void compute() { results[slot] = slot * slot; }
            });
        }
        ForkJoinTask.invokeAll(all);
        return results[0];
    }
}
